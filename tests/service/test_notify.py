"""What the real daemon tells systemd, on a real socket."""

import contextlib
import fcntl
import os
import select
import socket
import threading
import time

import httpx
import pytest

from tests.service.watched import daemon_in, free_port, playing
from tests.service.webhook import Webhook
from tests.support import wait_for
from trader.service.model_store import ModelStore
from trader.service.notify import notify

FED = "WATCHDOG=1"


class Manager:
    """systemd's end of the socket. It reads all the time, since the daemon drops what a full socket refuses."""

    def __init__(self, address):
        self.env, self.messages = {"NOTIFY_SOCKET": address}, []
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0", 1))
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self):
        while message := self.socket.recv(4096):
            self.messages.append(message.decode().split("\n"))

    def having(self, *beginnings):
        """The places of the messages that hold an assignment for each beginning."""
        messages = enumerate(list(self.messages))
        return [n for n, lines in messages if all(any(line.startswith(b) for line in lines) for b in beginnings)]

    def close(self):
        self.socket.shutdown(socket.SHUT_RD)
        self.reader.join()
        self.socket.close()


@pytest.fixture
def manager(tmp_path_factory):
    with contextlib.closing(Manager(str(tmp_path_factory.mktemp("run") / "notify"))) as manager:
        yield manager


def test_an_abstract_socket_is_reached_and_text_cannot_add_an_assignment(monkeypatch):
    with contextlib.closing(Manager(f"@trader-test-{os.getpid()}")) as manager:
        monkeypatch.setenv("NOTIFY_SOCKET", manager.env["NOTIFY_SOCKET"])
        notify("STATUS=The broker says\nMAINPID=1")
        assert wait_for(lambda: manager.messages) == [["STATUS=The broker says MAINPID=1"]]


def test_it_is_ready_before_it_trains_fed_while_it_trains_and_says_when_it_stops(small_market, manager, tmp_path):
    arguments = "--feed", small_market.file, "--bar-seconds", 0.05
    with daemon_in(tmp_path, *arguments, env=manager.env, ddpg={"updates": 600}) as daemon:
        trading = wait_for(lambda: manager.having("STATUS=Equity"))[0]
        wait_for(lambda: manager.having(FED)[-1] > trading + 3)
        daemon.terminate()
        assert daemon.wait(120) == 0
    training = manager.having(FED, "STATUS=Training")
    assert manager.having("READY=1") == [0]
    assert len(training) >= 3
    assert training[-1] < trading < wait_for(lambda: manager.having("STOPPING=1"))[0]


def test_it_is_ready_and_fed_while_it_waits_for_the_terminal(manager, tmp_path):
    env = manager.env | {"TRADER_BRIDGE_TOKEN": "t" * 16}
    with socket.socket() as no_bridge:
        no_bridge.bind(("127.0.0.1", 0))
        terminal = {"url": f"http://127.0.0.1:{no_bridge.getsockname()[1]}"}
        with daemon_in(tmp_path, env=env, terminal=terminal, daemon={"poll_seconds": 0.01}) as daemon:
            wait_for(lambda: len(manager.having(FED, "STATUS=Waiting: No bridge answers")) >= 4)
            daemon.terminate()
            assert daemon.wait(120) == 0
    assert manager.having("READY=1") == [0]


def hang_the_disk(path):
    """Puts a pipe where `path` is next written. Returns its reading end, or None if a save is under way."""
    partial = path.with_name(f".{path.name}.partial")
    with contextlib.suppress(FileExistsError):
        os.mkfifo(spare := path.with_name("pipe"))
        pipe = os.open(spare, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
            partial.hardlink_to(spare)
        finally:
            spare.unlink()
        # A save that has just ended tidies its partial file away, and this one with it.
        if select.select([pipe], [], [], 5)[0]:
            return pipe
    return None


def test_a_stuck_loop_feeds_neither_watchdog_nor_heartbeat_though_the_process_lives(small_market, manager, tmp_path):
    port, pace = free_port(), {"poll_seconds": 0.01, "checkpoint_minutes": 0.001}
    with Webhook() as monitor:
        alerts = {"heartbeat_url": monitor.url("http"), "heartbeat_seconds": 0.01}
        sections = {"daemon": pace, "alerts": alerts, "metrics": {"port": port}}
        with daemon_in(tmp_path, *playing(small_market, 1), env=manager.env, **sections):
            wait_for(lambda: manager.having(FED) and monitor.pings)
            pipe = wait_for(lambda: hang_the_disk(ModelStore(tmp_path / "state", "EURUSD").current))

            def stays_silent():
                """For 150 ticks. Anything that was already on its way only restarts the count."""
                before = len(manager.messages), len(monitor.pings)
                time.sleep(1.5)
                return before == (len(manager.messages), len(monitor.pings)) and before

            messages, pings = wait_for(stays_silent, seconds=20)
            assert "trader_equity " in httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=60).text
            os.close(pipe)
            wait_for(lambda: manager.having(FED)[-1] >= messages and len(monitor.pings) > pings)
