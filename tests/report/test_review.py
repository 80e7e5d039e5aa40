import shutil

import numpy as np
import pytest

from tests.report.journals import change_run, execute, replay_into
from tests.report.pages import parse, report_on, text_of
from tests.support import EURUSD, ScriptedAgent, bars_from, random_bars, run_trader
from trader.agents.protocol import Proposal
from trader.market.symbols import built_in_spec
from trader.report.curves import AccountCurves
from trader.report.fills import Fills
from trader.report.review import FrozenRun, Review
from trader.rules.values import Side
from trader.service.model_store import ModelStore
from trader.service.review import load_reviewed
from trader.trading.markets import Market


def fills_of(folder, **run):
    return load_reviewed(change_run(folder, mode="live", **run), replay_frozen=False)[1].fills


@pytest.mark.parametrize("settings", [{}, {"risk": {"flat_from_friday": "20:00", "daily_loss": 0.002}}])
def test_simulated_fills_are_reproduced_to_the_cent(tmp_path, settings):
    bars = random_bars(500)
    markets = [Market(EURUSD, bars), Market(built_in_spec("USDJPY"), random_bars(500, 1, 150, 3))]
    replay_into(tmp_path, markets, transfers={bars.time.item(99): 500.0}, costs={"commission_per_lot": 7}, **settings)

    results, review = load_reviewed(change_run(tmp_path, mode="live"), replay_frozen=False)

    assert len(results.trades) > 100
    assert review.fills.verdict("USD") == f"The simulator agrees to the cent on {len(results.trades)} closed trades."
    assert review.fills.account.equity[:-1] == pytest.approx(review.actual.equity[:-1], abs=0.011)


def test_a_brokers_slippage_is_measured(tmp_path):
    replay_into(tmp_path, random_bars(300), costs={"slippage_points": 4})

    fills = fills_of(tmp_path, settings={})

    assert np.allclose(fills.pairs["entry_slip"], 4)
    assert np.allclose(fills.pairs["exit_slip"], 4 * (fills.pairs["exit_reason"] != "take_profit"))
    lost = (0.03 * (fills.pairs["entry_slip"] + fills.pairs["exit_slip"])).mean()
    assert fills.verdict("USD").endswith(f"{lost:.2f} a trade too hopeful.")


def test_a_refused_order_is_priced_and_a_different_ending_is_counted(tmp_path):
    bars = bars_from([1.1, 1.1, (1.1, 1.11, 1.1, 1.1), (1.1, 1.11, 1.09, 1.1), 1.1, 1.1])
    orders = {time: [Proposal(Side.BUY, 0.1, 0.002, 0.002)] for time in bars.time[1:3].tolist()}
    replay_into(tmp_path, bars, [ScriptedAgent(lambda time, _: orders.get(time))])
    [(won,)] = execute(tmp_path, "SELECT profit FROM trades WHERE exit_reason = 'take_profit'")
    execute(tmp_path, "UPDATE orders SET state = 'rejected', position_id = 0 WHERE close_reason = 'take_profit'")
    execute(tmp_path, "UPDATE orders SET close_reason = 'take_profit' WHERE close_reason = 'stop_loss'")

    fills = fills_of(tmp_path)

    assert (fills.refused_orders, fills.refused_profit) == (1, won)
    assert fills.by_symbol()[0]["other_exits"] == 1
    assert f"refused or lost 1 order, which would have made +{won:.2f} USD" in text_of(report_on(tmp_path), "review")


def test_an_account_that_the_simulator_cannot_price_still_has_a_report(tmp_path):
    change_run(replay_into(tmp_path, random_bars(50)), mode="live", currency="JPY")

    assert "needs the worth of" in text_of(report_on(tmp_path), "review")


def curve(daily_returns):
    equity = 100 * np.cumprod(np.append(1, 1 + daily_returns))
    return AccountCurves(86_400 * np.arange(len(equity)), equity, equity, equity, 0 * equity)


@pytest.mark.parametrize(
    ("days", "daily_gain", "words"),
    [(5, 0.01, "too early"), (100, 0.01, "has helped"), (100, -0.01, "has hurt"), (100, 0.0005, "Luck could")],
)
def test_learning_is_credited_only_beyond_luck(days, daily_gain, words):
    ours = curve(daily_gain + 0.01 * (-1) ** np.arange(days))

    review = Review(ours, Fills(ours, None, 0, 0.0), FrozenRun(curve(np.zeros(days)), 0, 0))

    assert words in review.learning_verdict()


@pytest.fixture(scope="module")
def frozen_daemon(tmp_path_factory, small_market):
    folder = tmp_path_factory.mktemp("daemon")
    dates = "--from", small_market.start, "--to", "2023-06-10"
    run_trader("run", "--feed", small_market.file, "--model", small_market.model, *dates, "--no-learn", cwd=folder)
    return folder / "state"


def test_the_frozen_replay_repeats_a_daemon_that_never_learned(frozen_daemon):
    results, review = load_reviewed(frozen_daemon, replay_frozen=True)

    assert review.frozen.trades == len(results.trades) > 5
    assert review.learning_verdict().endswith("Learning has made no difference.")


def test_the_frozen_model_sits_out_the_daemons_downtime(frozen_daemon, tmp_path):
    folder = shutil.copytree(frozen_daemon, tmp_path / "state")
    execute(folder, "UPDATE decisions SET reason = 'stale_bar'")

    frozen = load_reviewed(folder, replay_frozen=True)[1].frozen

    assert frozen.trades == 0
    assert frozen.missed_orders > 5


def test_a_lost_first_model_costs_only_its_comparison(frozen_daemon, tmp_path):
    folder = shutil.copytree(frozen_daemon, tmp_path / "state")
    ModelStore(folder, "EURUSD").first.unlink()

    printed = run_trader("report", folder, cwd=tmp_path).stdout

    assert "agrees to the cent" in printed
    assert "cannot be replayed" in text_of(parse((folder / "report.html").read_text()), "review")
