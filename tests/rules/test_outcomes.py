"""The learner's scores and the broker's fills must be the same trades."""

import numpy as np
import pytest

from tests.support import ScriptedAgent, random_bars, replayed
from trader.agents.protocol import Proposal
from trader.market.symbols import built_in_spec
from trader.rules.outcomes import score_trades
from trader.rules.sizing import tradable_lots
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.rules.values import Side


@pytest.mark.parametrize(("symbol", "price"), [("EURUSD", 1.1), ("USDJPY", 150.0), ("XAUUSD", 2000.0)])
def test_scores_equal_the_engines_trades(symbol, price):
    spec = built_in_spec(symbol).model_copy(update={"stops_level_points": 30})
    bars, rng = random_bars(700, 1, price, spec.digits), np.random.default_rng(2)
    sides, holds = rng.choice([1, -1], 700), rng.integers(1, 25, 700)
    stops, targets = price * rng.uniform(0.0001, 0.006, (2, 700))
    costs = {"slippage_points": 2, "commission_per_lot": 7, "spread_points": 12}

    def script(bar_time, situation):
        i = bars.count_before(bar_time)
        return [Proposal(Side(sides[i]), 1.0, stops[i], targets[i], holds[i])] if i < 670 else []

    trades = replayed(bars, ScriptedAgent(script), spec, account={"balance": 1e8}, costs=costs).trades
    i = bars.time.searchsorted(trades["bar_time"])
    terms = Terms(spec, AccountSettings(), CostSettings(**costs))
    scores = score_trades(terms, bars, i, sides[i], stops[i], targets[i], holds[i])
    assert len(trades) > 600
    assert set(trades["exit_reason"]) == {"stop_loss", "take_profit", "holding_time"}
    np.testing.assert_allclose(scores.profit, trades["profit"], atol=0.05)


@pytest.mark.parametrize(("wanted", "lots"), [(0.29, 0.29), (0.299, 0.29), (0.0099, 0), (-1, 0), (1e9, 100)])
def test_lots_round_down_to_the_step(wanted, lots):
    spec = built_in_spec("EURUSD")
    assert tradable_lots(spec, wanted) == pytest.approx(lots)
    assert tradable_lots(spec, np.array([wanted])) == pytest.approx([lots])
