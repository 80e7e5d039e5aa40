"""Telling bars' timeframe, and joining them into longer ones."""

import numpy as np

from trader.market.bars import DAY_SECONDS, Bars, Ints, Timeframe

_FIRST_SUNDAY = 3 * DAY_SECONDS


def period_starts(times: Ints, timeframe: Timeframe) -> Ints:
    """The opening time of the bar that holds each time. MetaTrader's weeks open on Sunday."""
    if timeframe is Timeframe.MN1:
        return times.astype("datetime64[s]").astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
    return times - (times - _FIRST_SUNDAY) % timeframe.seconds


def resample(bars: Bars, timeframe: Timeframe) -> Bars:
    """Join `bars` into `timeframe`. A last bar that they do not finish is left out."""
    if not len(bars):
        return Bars.empty(timeframe)
    starts = period_starts(bars.time, timeframe)
    firsts = np.flatnonzero(np.diff(starts, prepend=starts[0] - 1))
    joined = Bars(
        timeframe,
        starts[firsts],
        bars.open[firsts],
        np.maximum.reduceat(bars.high, firsts),
        np.minimum.reduceat(bars.low, firsts),
        bars.close[np.append(firsts[1:], len(bars)) - 1],
        np.add.reduceat(bars.tick_volume, firsts),
        np.minimum.reduceat(bars.spread_points, firsts),  # The terminal records a bar's lowest spread.
    )
    unfinished = period_starts(bars.time[-1:] + bars.timeframe.seconds, timeframe)[0] == starts[-1]
    return joined[:-1] if unfinished else joined
