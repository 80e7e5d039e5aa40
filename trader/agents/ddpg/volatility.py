"""The unit of the state and of trades: how far the price moves in one bar."""

from typing import NamedTuple

import numpy as np

from trader.market.bars import DAY_SECONDS, Bars, Floats
from trader.market.indicators import atr

RANGE_PER_DEVIATION = 1.45
_SEASON_DAYS, _SEASON_BARS = 28, 672
_AHEAD_BARS = 4


class Volatility(NamedTuple):
    """Deviations of one bar's move, as prices. Ranges estimate them better than closes do."""

    level: Floats
    """Over the last few days' worth of bars."""
    usual: Floats
    """At each bar's time of day."""
    ahead: Floats
    """At the time of day of the few bars that follow it."""


def volatility(bars: Bars) -> Volatility:
    ranges = atr(bars.high, bars.low, bars.close, 1) / RANGE_PER_DEVIATION
    level = np.maximum((recent_mean(ranges, 24) + recent_mean(ranges, 72)) / 2, 1e-6 * np.abs(bars.close) + 1e-12)
    slots = DAY_SECONDS // bars.timeframe.seconds
    if not _AHEAD_BARS < slots <= _SEASON_BARS:
        return Volatility(level, level, level)
    # One cell for each bar of each calendar day, so that weekends and breaks shift nothing.
    cell = bars.time // bars.timeframe.seconds
    cell = cell - cell[0]
    seen = np.zeros((cell[-1] + 1 + _AHEAD_BARS, 2))
    seen[cell, 0], seen[cell, 1] = np.minimum(ranges / level, 4), 1
    sums = np.full(seen.shape, 2.0)  # As if two ordinary days had been seen.
    for days in range(1, min(_SEASON_DAYS, _SEASON_BARS // slots) + 1):
        sums[days * slots :] += seen[: -days * slots]
    season = sums[:, 0] / sums[:, 1]
    ahead = sum(season[cell + step] for step in range(1, _AHEAD_BARS + 1)) / _AHEAD_BARS
    return Volatility(level, level * season[cell], level * ahead)


def recent_mean(values: Floats, period: int) -> Floats:
    """A moving average that, at the start, averages what there is."""
    padded = np.concatenate([np.zeros(period - 1), values])
    return np.asarray(np.convolve(padded, np.ones(period), "valid") / np.minimum(np.arange(1, len(values) + 1), period))
