"""What a fold's result is compared with. Each gives a value for each of the fold's days."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trader.market.bars import DAY_SECONDS, Bars, Floats
from trader.research.folds import Fold
from trader.rules.outcomes import score_trades
from trader.rules.terms import Terms
from trader.trading.markets import Market

RANDOM_RUNS = 50


def buy_and_hold_returns(markets: Sequence[Market], fold: Fold) -> Floats:
    """Equal parts of each symbol, with no leverage and no costs."""
    midnights = np.append(fold.test_time, fold.days + DAY_SECONDS)
    closes = np.array([market.bars.close[market.bars.time.searchsorted(midnights) - 1] for market in markets])
    returns: Floats = (closes[:, 1:] / closes[:, :-1] - 1).mean(axis=0)
    return returns


def costs_paid(trades: pd.DataFrame, terms: Terms, fold: Fold) -> Floats:
    """One symbol's spread, commission, slippage and swap charges, on the day that each trade closed."""
    slipped_fills = 1 + (trades["exit_reason"] != "take_profit")
    slippage = slipped_fills * trades["lots"] * terms.slippage * terms.money_per_price(trades["close_price"])
    costs = trades["spread_cost"] - trades["commission"] - trades["swap"].clip(upper=0) + slippage
    days = fold.day_of(trades["close_time"].to_numpy(np.int64))
    return np.bincount(days, costs.to_numpy(float), len(fold.days)).astype(float)


def random_profits(trades: pd.DataFrame, terms: Terms, bars: Bars, fold: Fold, rng: np.random.Generator) -> Floats:
    """A row for each run in which one symbol's trades enter at random bars, with their own sides, sizes and exits."""
    profits = np.zeros((RANDOM_RUNS, len(fold.days)))
    first, last = bars.count_before(fold.test_time), len(bars) - 1
    if trades.empty or first >= last:
        return profits
    side = np.where(trades["side"] == "buy", 1.0, -1.0)
    stop_distance, target_distance = (
        (trades[level] - trades["quoted_price"]).abs().to_numpy() for level in ("stop_loss", "take_profit")
    )
    hold_bars = np.where(trades["hold_bars"] > 0, trades["hold_bars"], fold.gap_bars)
    for run in profits:
        entry = rng.integers(first, last, len(trades))
        held = np.minimum(hold_bars, last - entry)
        outcomes = score_trades(terms, bars, entry - 1, side, stop_distance, target_distance, held)
        day = fold.day_of(bars.time[entry + outcomes.bars_held - 1])
        np.add.at(run, day, outcomes.profit * trades["lots"].to_numpy())
    return profits
