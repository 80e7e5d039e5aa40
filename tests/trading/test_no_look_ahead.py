from dataclasses import replace

import pandas as pd

from tests.support import EURUSD, at
from trader.agents.model_file import Model
from trader.market.generated import generate_market
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import read_results


def test_changing_later_bars_changes_no_earlier_trade_while_learning(small_market):
    def results(bars):
        config = TradingConfig()
        agent = load_agent(Model.load(small_market.model), config, config.terms(EURUSD))
        journal = replay(config, [Market(EURUSD, bars)], [agent], start_time=small_market.start_time, learn=True)
        return read_results(journal.connection)

    bars, change_time = small_market.bars.between(None, at("2023-08-08")), at("2023-08-01 11:00")
    first = bars.count_before(change_time)
    other = generate_market("revert", 9, start="2022-06-01", end="2023-08-08")[0][first:]
    shift = bars.open[first] - other.open[0]  # The first changed bar's open is the quote that is already known.
    prices = {name: (getattr(other, name) + shift).round(5) for name in ("open", "high", "low", "close")}
    original, changed = (
        results(bars),
        results(bars[:first] + replace(other, **prices, spread_points=other.spread_points + 5)),
    )

    closed = [each.trades[each.trades["close_time"] <= change_time] for each in (original, changed)]
    assert len(closed[0]) >= 100
    pd.testing.assert_frame_equal(*closed)
    entry = ["side", "lots", "open_time", "open_price", "stop_loss", "take_profit", "hold_bars"]
    pd.testing.assert_frame_equal(
        *[each.trades.loc[each.trades["open_time"] <= change_time, entry] for each in (original, changed)]
    )
    assert not original.trades[entry].equals(changed.trades[entry])
