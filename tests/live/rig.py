"""A simulated terminal, a bridge and a daemon, each a process of its own, on loopback."""

import contextlib
import functools
import os
import socket
import sqlite3
import subprocess
import sys
import threading
import uuid
from copy import replace

import httpx
import tomli_w

from tests.support import TRADER, start_trader, wait_for
from trader.bridge.single_file import single_file
from trader.broker.client import TerminalClient
from trader.broker.protocol import BrokerUnavailableError, Order
from trader.broker.settings import TerminalSettings
from trader.broker.terminal.connection import Connection, address_of
from trader.broker.terminal.setup import LOGIN
from trader.rules.terms import CostSettings
from trader.rules.values import Side

TOKEN, PASSWORD = "a-token-for-the-tests", "a password to keep"
MAGIC = 77


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_single_file(folder):
    path = folder / "trader-bridge.pyz"
    path.write_bytes(single_file())
    return path


class Terminal:
    """Calls the simulated terminal's controls as methods, and gives the parts of its view as items."""

    def __init__(self, state_dir):
        self.address = address_of(state_dir)
        self.connection = Connection(self.address)

    def __getattr__(self, command):
        return functools.partial(self.connection.control, command)

    def __getitem__(self, name):
        return self.view(name)[name]


class Rig:
    def __init__(self, folder, files, start, *bridge_options, **config):
        self.folder, self.port = folder, free_port()
        (folder / "token").write_text(TOKEN + "\n")
        self.terminal_section = {
            "url": f"http://127.0.0.1:{self.port}",
            "token_file": str(folder / "token"),
            "login": LOGIN,
            "settle_seconds": 0.01,
        }
        self.configure(**config)
        simulate = [word for file in files for word in ("--simulate", file)]
        self._simulation = [*simulate, "--from", start, "--bar-seconds", 0]
        self._bridge_options = bridge_options
        self.bridge = self.daemon = self.terminal = None
        self._clients = []

    def __enter__(self):
        self.bridge = start_trader("bridge", *self._simulation, *self._bridge_options, cwd=self.folder)
        wait_for(self._is_listening)
        self.terminal = Terminal(self.folder / "bridge-state")
        return self

    def __exit__(self, *_):
        self.stop(self.daemon)
        self.stop(self.bridge)
        self.forget_clients()
        with contextlib.suppress(OSError):
            self.terminal.quit()
        self.terminal.connection.close()

    def configure(self, terminal=None, **config):
        section = {key: value for key, value in (self.terminal_section | (terminal or {})).items() if value is not None}
        fields = {"daemon": {"poll_seconds": 0.003}, "terminal": section} | config
        (self.folder / "config.toml").write_text(tomli_w.dumps(fields))

    def start_bridge(self, *options):
        """Start it again, now as the single file, which finds the stand-in under the real package's name."""
        (self.folder / "MetaTrader5.py").write_text("from trader.broker.terminal.package import *")
        places = ["--port", self.port, "--terminal", self.terminal.address, "--state-dir", "bridge-state/simulated"]
        words = [sys.executable, write_single_file(self.folder), *places, *(options or self._bridge_options)]
        search_path = os.pathsep.join([str(self.folder), os.environ.get("PYTHONPATH", "")])
        self.bridge = self._start(
            words, PYTHONPATH=search_path, TRADER_BRIDGE_TOKEN=TOKEN, TRADER_MT5_PASSWORD=PASSWORD
        )
        wait_for(self._is_listening)

    def start_daemon(self, *options, mode="live"):
        self.daemon = self._start([*TRADER, "run", "--mode", mode, *options])

    def stop(self, process, kill=False):
        if process is not None:
            process.kill() if kill else process.terminate()
            try:
                return process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        return None

    def play(self, bars):
        """Show the daemon each of the next bars, and return once it has dealt with the last."""
        assert self.terminal.play(bars, 120) == bars, self.log()[-3000:]

    def polls(self, count=2):
        for _ in range(count):
            self.play(0)

    def client(self, symbols=("EURUSD",), may_trade=True, connect=True, **settings):
        settings = TerminalSettings(**self.terminal_section | settings)
        client = TerminalClient(settings, symbols, CostSettings(), may_trade=may_trade)
        self._clients.append(client)
        if connect:
            patiently(client.connect)
        return client

    def forget_clients(self):
        while self._clients:
            self._clients.pop().disconnect()

    def post(self, operation, token=TOKEN, **arguments):
        url = f"{self.terminal_section['url']}/v1/{operation}"
        return httpx.post(url, headers={"Authorization": f"Bearer {token}"}, verify=False, trust_env=False, **arguments)

    def rows(self, query, state="state"):
        path = self.folder / state / "journal.sqlite"
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
            return connection.execute(query).fetchall()

    def log(self):
        return (self.folder / "trader.log").read_text()

    def _start(self, words, **variables):
        """Output reaches the log through a pipe, as under systemd, so a limit on the process's files spares it."""
        options = {"cwd": self.folder, "env": os.environ | variables, "stderr": subprocess.STDOUT}
        process = subprocess.Popen([*map(str, words)], stdout=subprocess.PIPE, **options)
        with process.stdout, (self.folder / "trader.log").open("ab") as log:
            copier = subprocess.Popen(["cat"], stdin=process.stdout, stdout=log)
        threading.Thread(target=copier.wait, daemon=True).start()
        return process

    def _is_listening(self):
        assert self.bridge.poll() is None, self.log()
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def patiently(read):
    """The result of `read`, once the bridge has attached to the terminal."""

    def attempt():
        with contextlib.suppress(BrokerUnavailableError):
            return [read()]

    return wait_for(attempt, 60)[0]


def order_at(client, side=Side.BUY, lots=0.1, stop_points=300, symbol="EURUSD", **changes):
    """An order at the latest quote, with its target as far as its stop."""
    client.now()
    quote, spec = client.quote(symbol), client.spec(symbol)
    price, distance = quote.bid + (side > 0) * quote.spread, side * stop_points * spec.point
    return replace(
        Order(uuid.uuid4().hex[:20], symbol, side, lots, price, price - distance, price + distance, MAGIC), **changes
    )
