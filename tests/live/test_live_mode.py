"""The real daemon, client and bridge, with no faults."""

import os
import shutil
from unittest.mock import patch

import pytest

from tests.live.faults import BUSY, LOOSE_LIMITS
from tests.live.rig import Rig
from tests.support import EURUSD, run_trader, trader_json, wait_for
from trader.agents.model_file import Model
from trader.config import read_config
from trader.market.bar_file import read_bars
from trader.trading.agents import load_agent
from trader.trading.markets import Market
from trader.trading.replay import replay

BARS = 800
TRADES = (
    "SELECT side, lots, open_time, open_price, stop_loss, take_profit, close_time, close_price, exit_reason, profit "
    "FROM trades WHERE close_time <= {}"
)
SETTINGS = {"ddpg": BUSY, "costs": {"commission_per_lot": 7.0}}
# Only the journal fails, as a limit on the process's files would stop training too.
FAILING_JOURNAL = """
import os, sqlite3
from trader.trading.journal import Journal

def commit(self, commit=Journal.commit):
    if os.path.exists("full"):
        raise sqlite3.OperationalError("database or disk is full")
    commit(self)

Journal.commit = commit
"""


@pytest.fixture(scope="module")
def shared_rig(small_market, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("live"), [small_market.file], small_market.start, **SETTINGS) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.terminal.reset()
    shared_rig.configure(**SETTINGS)
    yield shared_rig
    shared_rig.stop(shared_rig.daemon)


def test_live_mode_gives_the_trades_of_a_replay_while_it_learns(rig, small_market):
    rig.configure(**SETTINGS, risk=LOOSE_LIMITS)
    rig.start_daemon("--model", small_market.model, "--state-dir", "same")
    rig.polls()
    rig.play(BARS)
    assert rig.stop(rig.daemon) == 0

    config, now = read_config(rig.folder / "config.toml"), rig.terminal["now"]
    agent = load_agent(Model.load(small_market.model), config, config.terms(EURUSD))
    market = Market(EURUSD, read_bars(small_market.file).between(None, now + 1))
    journal = replay(config, [market], [agent], start_time=small_market.start_time, learn=True)
    replayed = journal.connection.execute(TRADES.format(now)).fetchall()
    assert len(replayed) >= 200
    assert rig.rows(TRADES.format(now), "same") == replayed


def test_a_real_account_and_an_unnamed_login_are_refused_and_paper_mode_sends_nothing(rig, small_market):
    rig.terminal.change("account", trade_mode=2)
    assert "real account" in run_trader("run", "--mode", "live", cwd=rig.folder, code=2).stderr
    rig.configure(**SETTINGS, terminal={"login": None})
    assert "[terminal] login" in run_trader("run", "--mode", "live", cwd=rig.folder, code=2).stderr

    rig.start_daemon("--model", small_market.model, "--state-dir", "paper", mode="paper")
    rig.polls()
    rig.play(60)
    assert rig.stop(rig.daemon) == 0
    assert len(rig.rows("SELECT * FROM trades", "paper")) > 10
    assert rig.terminal.view("requests", "deals") == {"requests": [], "deals": []}


def test_a_loss_limit_crossed_in_mid_bar_closes_ours_and_a_switch_of_account_stops_all(rig, small_market):
    terminal = rig.terminal
    rig.start_daemon("--model", small_market.model, "--state-dir", "limit")
    rig.polls()
    wait_for(lambda: rig.play(1) or terminal["positions"])

    terminal.change("account", login=2002)
    requests = terminal["requests"]
    terminal.step()
    rig.polls(3)
    assert terminal["requests"] == requests
    assert "switched to account 2002" in rig.log()
    terminal.change("account", login=1001)
    wait_for(lambda: rig.play(1) or terminal["positions"])

    # Someone else's large position loses 4% on a move too small to reach our stops.
    foreign, opened_at = terminal.open_by_hand("EURUSD", 1, 8.0), terminal["now"]
    terminal.move("EURUSD", -45, seconds=1200)
    rig.polls(2)
    assert [held["identifier"] for held in terminal["positions"]] == [foreign]
    assert terminal["requests"][-1]["time"] == opened_at + 1200
    assert rig.stop(rig.daemon) == 0
    assert rig.rows("SELECT exit_reason FROM trades ORDER BY close_time DESC", "limit")[0] == ("daily_loss",)


@pytest.fixture
def rig_with_a_position(small_market, tmp_path):
    """Stopped, and with a second symbol on offer."""
    (added := tmp_path / "GBPUSD_H1.csv").symlink_to(small_market.file)
    with Rig(tmp_path, [small_market.file, added], small_market.start, **SETTINGS) as rig:
        rig.start_daemon("--model", small_market.model)
        rig.polls()
        wait_for(lambda: rig.play(1) or rig.terminal["positions"])
        rig.stop(rig.daemon)
        yield rig


def start_training(rig, symbols, updates=10**7):
    rig.configure(**SETTINGS | {"ddpg": BUSY | {"updates": updates, "max_passes": 10**6}}, symbols=symbols)
    rig.start_daemon()
    wait_for(lambda: "There is no model" in rig.log(), 60)


def test_limits_are_enforced_while_an_added_symbol_is_trained(rig_with_a_position):
    rig, terminal = rig_with_a_position, rig_with_a_position.terminal
    start_training(rig, ["GBPUSD", "EURUSD"])
    foreign = terminal.open_by_hand("EURUSD", 1, 8.0)
    terminal.move("EURUSD", -45, seconds=1200)
    wait_for(lambda: [held["identifier"] for held in terminal["positions"]] == [foreign], 60)
    assert rig.stop(rig.daemon) == 0
    assert rig.rows("SELECT exit_reason FROM trades ORDER BY close_time DESC")[0] == ("daily_loss",)


def test_the_operator_is_obeyed_while_the_only_model_is_trained_again(rig_with_a_position):
    rig = rig_with_a_position
    shutil.rmtree(rig.folder / "state" / "models")
    start_training(rig, ["EURUSD"])
    assert trader_json("status", cwd=rig.folder)["positions"]
    assert "Flat" in run_trader("flatten", cwd=rig.folder).stdout
    assert rig.terminal["positions"] == []


def test_trading_waits_after_training_until_the_journal_has_what_happened_meanwhile(rig_with_a_position, tmp_path):
    rig, terminal = rig_with_a_position, rig_with_a_position.terminal
    (tmp_path / "sitecustomize.py").write_text(FAILING_JOURNAL)
    (tmp_path / "full").touch()
    foreign = terminal.open_by_hand("EURUSD", 1, 8.0)
    terminal.move("EURUSD", -45, seconds=1200)
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])):
        start_training(rig, ["GBPUSD", "EURUSD"], updates=100)
    assert [held["identifier"] for held in terminal["positions"]] == [foreign]
    terminal.move("EURUSD", 45)
    wait_for(lambda: '"trained"' in rig.log(), 60)
    rig.polls(20)
    (tmp_path / "full").unlink()
    wait_for(lambda: "GBPUSD" in trader_json("status", cwd=tmp_path)["symbols"], 60)
    assert trader_json("status", cwd=tmp_path)["halt"] == "daily_loss"
