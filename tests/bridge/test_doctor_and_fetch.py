import json

import numpy as np
import pytest

from tests.bridge.conftest import BARS, FIRST
from tests.live.rig import free_port
from tests.support import random_bars, run_trader, trader_json
from trader.errors import InputError
from trader.market.bar_file import read_bars
from trader.market.bars import COLUMNS, Timeframe
from trader.market.export import write_bars
from trader.market.symbols import find_spec
from trader.research.fetch import fetch
from trader.service.doctor import examine
from trader.trading.config import TradingConfig


def failures(rig, symbols="EURUSD", **terminal):
    config = TradingConfig(symbols=symbols, terminal=rig.terminal_section | terminal)
    return " | ".join(finding.message for finding in examine(config, live=True) if finding.verdict == "failed")


def test_doctor_passes_a_sound_chain_and_sends_nothing(rig, terminal):
    report = trader_json("doctor", "--mode", "live", "--symbol", "EURUSD,EURJPY", cwd=rig.folder)
    subjects = {check["subject"] for check in report["checks"] if check["verdict"] == "ok"}
    assert subjects == {"Device", "Bridge", "Account", "Live trading", "EURUSD", "EURJPY", "Clock"}
    assert (report["ok"], terminal["requests"]) == (True, [])
    terminal.change("terminal", trade_allowed=False)
    assert "Algo Trading" in run_trader("doctor", "--mode", "live", cwd=rig.folder, code=1).stdout


@pytest.mark.parametrize(
    ("target", "fields", "remedy"),
    [
        ("terminal", {"tradeapi_disabled": True}, "Tools > Options"),
        ("terminal", {"connected": False}, "trade server"),
        ("account", {"trade_allowed": False}, "investor"),
        ("account", {"trade_expert": False}, "Ask the broker"),
        ("account", {"trade_mode": 2}, "allow_real_account"),
        ("account", {"login": 2}, "[terminal] login"),
        ("EURUSD", {"trade_mode": 3}, "close only"),
        ("EURUSD", {"filling_mode": 0}, "invalid filling mode"),
    ],
)
def test_doctor_gives_the_fix_for_a_fault_in_the_terminal(rig, terminal, target, fields, remedy):
    terminal.change(target, **fields)
    assert remedy in failures(rig)


def test_doctor_gives_the_fix_for_a_fault_in_the_config(rig, tmp_path):
    assert failures(rig) == ""
    assert "Start it" in failures(rig, url=f"http://127.0.0.1:{free_port()}")
    assert "Cannot read the bridge-token" in failures(rig, token_file=tmp_path / "none")
    assert "It has EURUSD" in failures(rig, "EURJPY EURUSDm")
    assert "ticks are at UTC+3" in failures(rig, zone="UTC")


def test_fetch_adds_to_its_file_and_saves_the_brokers_terms(rig, terminal, tmp_path):
    terminal.change("EURUSD", swap_long=-6.8, trade_stops_level=12)
    (first,) = trader_json("data", "fetch", "--from", "2024-02-01", "--out", tmp_path, cwd=rig.folder)["files"]
    assert (first["first"], first["new_bars"]) == ("2024-02-01T00:00:00", first["bars"])
    spec = find_spec(tmp_path, "EURUSD")
    assert (spec.swap_long, spec.stops_level_points, spec.margin_rate) == (-6.8, 12, 1.0)

    terminal.step(40)
    client = rig.client(may_trade=False)
    assert [fetch(client, "EURUSD", Timeframe.H1, tmp_path).new_bars for _ in range(2)] == [40, 0]
    fetch(client, "EURUSD", Timeframe.H1, tmp_path, start_time=1)
    saved = read_bars(tmp_path / "EURUSD_H1.csv")
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(saved, column), getattr(BARS, column)[: FIRST + 40])


def test_fetch_tells_of_a_cap_and_leaves_another_feeds_file_alone(rig, terminal, tmp_path):
    terminal.change("terminal", maxbars=500)
    client, path = rig.client(may_trade=False), tmp_path / "EURUSD_H1.csv"
    assert "Max bars in chart" in fetch(client, "EURUSD", Timeframe.H1, tmp_path).notes[0]
    write_bars(random_bars(1000, seed=9), path)
    content = path.read_bytes()
    with pytest.raises(InputError, match="other prices"):
        fetch(client, "EURUSD", Timeframe.H1, tmp_path)
    assert path.read_bytes() == content
    assert json.loads((tmp_path / "EURUSD.spec.json").read_text())["format"] == 1
