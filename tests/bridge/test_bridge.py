"""The bridge on its own: its door, its record of orders, and its single file."""

import ast
import os
import resource
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.live.rig import PASSWORD, TOKEN, Rig, order_at, patiently, write_single_file
from tests.support import run_trader, wait_for
from trader.bridge.credentials import read_secret
from trader.broker.protocol import Status

ENTRY = {"action": 1, "symbol": "EURUSD", "type": 0, "volume": 0.1, "type_filling": 1}
ORDER = {"id": "by-hand", "request": ENTRY, "login": 1001, "server": "Simulated-Demo", "until_utc_time": 2**40}


def test_only_listed_operations_with_the_token_and_a_small_object_get_in(rig, terminal):
    assert rig.post("status", json={}).json()["result"]["account"]["login"] == 1001
    assert rig.post("order", token="not-the-right-token", json=ORDER).status_code == 403
    for operation in ("attach", "_read", "shutdown", ""):
        assert rig.post(operation, json={}).status_code == 400
    for body in (b"", b"[]", b"{", b"\xff", b"[" * 10_000, b'{"surprise": 1}'):
        assert rig.post("status", content=body).status_code == 400
    assert rig.post("order", json=ORDER | {"login": "1001"}).status_code == 400
    assert rig.post("status", json={"padding": "x" * 20_000}).status_code == 413
    assert terminal["requests"] == []
    listening = [each.laddr.ip for each in psutil.Process(rig.bridge.pid).net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_the_bridge_guards_a_real_account_whatever_the_client_says(rig, terminal):
    terminal.change("account", trade_mode=2)
    assert "--allow-real-account" in rig.post("order", json=ORDER).json()["message"]
    assert terminal["requests"] == []


def test_orders_survive_kills_and_a_full_disk_stops_only_entries(rig, tmp_path):
    with Rig(tmp_path, [rig.folder / "EURUSD_H1.csv"], "2024-02-01", "--allow-real-account") as own:
        own.terminal.change("account", trade_mode=2)
        client = own.client(allow_real_account=True)
        answered, cut_off = order_at(client), order_at(client)
        reply = client.open(answered)
        own.terminal.inject("order_send", "hang", 600, carried_out=True)
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(client.open, cut_off)
            wait_for(lambda: own.terminal["fired"])
            own.stop(own.bridge, kill=True)
        assert pending.result().status is Status.UNKNOWN
        own.start_bridge()
        patiently(client.now)
        assert (client.open(answered), client.open(cut_off).status) == (reply, Status.UNKNOWN)
        assert len(own.terminal["requests"]) == len(client.positions()) == 2

        resource.prlimit(own.bridge.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        assert "could not record" in client.open(order_at(client)).detail
        assert client.close(client.positions()[0]).status is Status.DONE
        resource.prlimit(own.bridge.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.open(order_at(client)).status is Status.DONE

        (worker,) = psutil.Process(own.bridge.pid).children()
        shown = f"{worker.cmdline()} {worker.environ()} {own.log()}"
    shown += "".join(path.read_text("latin-1") for path in (tmp_path / "bridge-state" / "simulated").iterdir())
    assert ("10009" in shown, TOKEN in shown, PASSWORD in shown) == (True, False, False)


def test_secrets_come_from_a_file_then_a_credential_then_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TRADER_MT5_PASSWORD", "from the environment")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_secret("mt5-password", None) == "from the environment"
    (tmp_path / "mt5-password").write_text("from systemd\n")
    (tmp_path / "other").write_text("from Notepad\r\n", encoding="utf-8-sig")
    assert read_secret("mt5-password", None) == "from systemd"
    assert read_secret("mt5-password", tmp_path / "other") == "from Notepad"


def test_the_single_file_is_python_3_9_and_imports_nothing_of_trader(tmp_path):
    run_trader("bridge", "--write", "bridge.pyz", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "bridge.pyz") as archive:
        trees = [ast.parse(archive.read(name), feature_version=(3, 9)) for name in archive.namelist()]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"waitress", "trader_bridge"}


@pytest.mark.parametrize(("token", "words"), [("short", "16 or more"), (TOKEN, "lacks MetaTrader5")])
def test_the_single_file_says_what_it_lacks(tmp_path, token, words):
    command, environment = [sys.executable, write_single_file(tmp_path)], os.environ | {"TRADER_BRIDGE_TOKEN": token}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (2, True)
