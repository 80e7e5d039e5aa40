"""The single file on a Windows Python under Wine, with the real MetaTrader5 package and no terminal."""

import contextlib
import inspect
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.live.rig import PASSWORD, TOKEN, free_port, order_at, write_single_file
from tests.service.unit_files import command_of, environment_of
from tests.support import wait_for
from trader.bridge import operations as operations_module
from trader.bridge.operations import Operations
from trader.bridge.wire import OPERATIONS, BridgeError, checked_request
from trader.broker.client import TerminalClient
from trader.broker.dealer import entry_request
from trader.broker.protocol import BrokerUnavailableError, Status
from trader.broker.settings import TerminalSettings
from trader.broker.terminal import package
from trader.market.bars import Timeframe
from trader.rules.terms import CostSettings
from trader.rules.values import Side

pytestmark = pytest.mark.wine
UNIT = "trader-bridge.service"
NO_TERMINAL, NOT_STARTED, WRONG_VERSION, BAD_ARGUMENTS = -10004, -10003, -5, -2


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """The Windows Python, and the unit's environment with a Wine prefix of our own."""
    python = os.environ.get("TRADER_WINDOWS_PYTHON")
    assert python, "Set TRADER_WINDOWS_PYTHON to what tests/bridge/prepare_wine.sh prints."
    environment = {"PATH": os.defpath, "HOME": str(tmp_path_factory.mktemp("wine")), **environment_of(UNIT)}
    del environment["DISPLAY"]
    yield str(Path(python).resolve()), environment
    subprocess.run(["wineserver", "--kill"], env=environment, check=False)


def test_the_bridge_starts_as_its_unit_starts_it(wine, tmp_path):
    python, environment = wine
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials" / "bridge-token").write_text(TOKEN + "\n")
    (tmp_path / "credentials" / "mt5-password").write_text(PASSWORD + "\n")
    port, single_file = free_port(), str(write_single_file(tmp_path))
    words = command_of(UNIT, BRIDGE_OPTIONS=f"--port {port} --login 1001 --server Some-Demo")
    command = [python if w.endswith("python.exe") else single_file if w.endswith(".pyz") else w for w in words]
    settings = TerminalSettings(url=f"http://127.0.0.1:{port}", token_file=tmp_path / "credentials" / "bridge-token")
    client, environment = TerminalClient(settings, ["EURUSD"], CostSettings(), may_trade=False), dict(environment)
    environment["CREDENTIALS_DIRECTORY"] = str(tmp_path / "credentials")
    with (tmp_path / "log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        bridge = subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True, **streams)

    def has_reached_the_package():
        assert bridge.poll() is None, (tmp_path / "log").read_text()
        with pytest.raises(BrokerUnavailableError) as outage:
            client.connect()
        return str(NOT_STARTED) in str(outage.value)

    try:
        wait_for(has_reached_the_package, 600)
        assert httpx.post(f"{settings.url}/v1/status", json={}, trust_env=False).status_code == 403
        order = {"id": "1", "login": 1001, "server": "Some-Demo", "until_utc_time": 0}
        with pytest.raises(BridgeError, match=str(NOT_STARTED)):
            client.session.link.call("order", request={"action": 1, "symbol": "EURUSD"}, **order)
    finally:
        client.disconnect()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(bridge.pid, signal.SIGTERM)
        bridge.wait(60)
    log = (tmp_path / "log").read_text()
    assert (tmp_path / "bridge" / "orders.sqlite").exists()
    assert ("Listening" in log, "Traceback" in log, TOKEN in log, PASSWORD in log) == (True, False, False, False)


class Recording:
    """The stand-in, noting each answer."""

    TIMEFRAME_D1, utc_time = package.TIMEFRAME_D1, staticmethod(lambda: 0)

    def __init__(self):
        self.answers = []

    def __getattr__(self, function):
        def call(*arguments, **options):
            self.answers.append(plain(answer := getattr(package, function)(*arguments, **options)))
            return answer

        return call


def plain(answer):
    if isinstance(answer, package.Record):
        return answer._asdict()
    if isinstance(answer, np.ndarray):
        return answer.tolist()
    return [plain(each) for each in answer] if isinstance(answer, tuple) else answer


def everything_that_the_client_asks(rig, monkeypatch):
    client, asked = rig.client(connect=False), []
    call = client.session.link.call
    monkeypatch.setattr(
        client.session.link, "call", lambda name, /, **given: asked.append([name, given]) or call(name, **given)
    )
    client.connect()
    client.new_deals(client.now() - 86_400)
    for timeframe in (Timeframe.H1, Timeframe.W1):
        client.closed_bars("EURUSD", timeframe, 0, 20)
    client.session.read("check", request=entry_request(client.session, order_at(client)))
    for side, takes_stops in ((Side.BUY, True), (Side.SELL, False)):
        rig.terminal.change("server", takes_stops_on_entry=takes_stops)
        assert client.open(order_at(client, side, id="7fffffff-1acb1a0-f5f0daab" + side.name[0])).status is Status.DONE
        held = client.positions()[0]
        assert client.set_stops(held, held.stop_loss, 0).status is client.close(held).status is Status.DONE
    with pytest.raises(BrokerUnavailableError):
        client.terms("MISSING")
    assert {name for name, _ in asked} == set(OPERATIONS)
    return [[name, {key: value for key, value in given.items() if key != "id"}] for name, given in asked]


def test_the_real_package_accepts_every_call_and_request(wine, rig, tmp_path, monkeypatch):
    attach = {
        "path": rig.terminal.address,
        "login": 1001,
        "password": "x",
        "server": "y",
        "portable": True,
        "timeout": 900,
    }
    script, recording = [["attach", attach], *everything_that_the_client_asks(rig, monkeypatch)], Recording()
    rig.terminal.reset()
    operations = Operations(recording, None, False)
    for name, given in script:
        with contextlib.suppress(BridgeError):
            getattr(operations, name)(
                **given | ({"request": checked_request(given["request"])} if name == "order" else {})
            )

    python, environment = wine
    command = ["wine", python, str(Path(__file__).with_name("wine_calls.py")), str(write_single_file(tmp_path))]
    given = json.dumps({"operations": script, "answers": recording.answers})
    done = subprocess.run(command, input=given, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["unused"], report["bad_request"]) == (0, BAD_ARGUMENTS)
    in_source = re.findall(r'(?:_package\.|_read\(")([a-z_]+)', inspect.getsource(operations_module))
    # Once its arguments have passed, symbols_get asks for the terminal's version, and there is none.
    failures = {"initialize": NOT_STARTED, "symbols_get": WRONG_VERSION}
    expected = {(name, failures.get(name, NO_TERMINAL)) for name in {*in_source} - {"last_error"}}
    assert {tuple(verdict) for verdict in report["verdicts"]} == expected
    print(f"{len(report['verdicts'])} calls of {len(expected)} functions")
