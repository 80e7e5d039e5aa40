"""What the steps between bars' times say: the timeframe, gaps, and stretches of coarser bars."""

import numpy as np
from numpy.typing import NDArray

from trader.market.bars import DAY_SECONDS, Ints, Timeframe

_OF_SECONDS = {timeframe.seconds: timeframe for timeframe in Timeframe}
_CLOCK_CHANGE_SECONDS = 3600


def _steps(times: Ints) -> Ints:
    """The seconds from each bar to the next, with months and clock changes evened out."""
    steps = np.diff(times)
    long = np.flatnonzero(steps >= DAY_SECONDS - _CLOCK_CHANGE_SECONDS)
    days = np.round(steps[long] / DAY_SECONDS).astype(np.int64)
    steps[long] = np.where((days >= 28) & (days <= 31), 30, days) * DAY_SECONDS
    return steps


def find_timeframe(times: Ints) -> Timeframe | None:
    """The finest timeframe that runs for a while; in a short file, the commonest step. None if that is no timeframe."""
    steps = _steps(times)
    repeated = steps[1:][steps[1:] == steps[:-1]]
    for candidates, enough in ((repeated, 10), (steps, len(steps) / 4)):
        seconds, counts = np.unique(candidates, return_counts=True)
        for step in seconds[counts >= enough].tolist():
            if step in _OF_SECONDS:
                return _OF_SECONDS[step]
            if step <= steps.min():
                return None
    return None


def coarser_bars(times: Ints, timeframe: Timeframe) -> NDArray[np.bool_]:
    """Which bars belong to a longer timeframe, as where a terminal fills old H1 history with daily bars."""
    steps = _steps(times)
    coarser = np.zeros(len(times), bool)
    starts, ends = np.flatnonzero(np.diff(steps > timeframe.seconds, prepend=False, append=False)).reshape(-1, 2).T
    for start, end in zip(starts[ends - starts >= 3], ends[ends - starts >= 3], strict=True):
        step = int(np.median(steps[start:end]))
        # A quiet market skips bars too, but not this evenly for the length of a hundred.
        evenly = (steps[start:end] == step).mean() > 0.6 and (end - start) * step >= 100 * timeframe.seconds
        if evenly and step in _OF_SECONDS:
            span = slice(start, end + (end == len(steps)))
            on_grid = times[span] % min(step, DAY_SECONDS) == times[(start + end) // 2] % min(step, DAY_SECONDS)
            coarser[span] = on_grid
    return coarser


def overlapping_bars(times: Ints, timeframe: Timeframe) -> Ints:
    """The positions of bars that open before the previous one has closed."""
    slack_seconds = _CLOCK_CHANGE_SECONDS if timeframe.seconds > _CLOCK_CHANGE_SECONDS else 0
    return np.flatnonzero(_steps(times) < timeframe.seconds - slack_seconds) + 1


def gaps(times: Ints, timeframe: Timeframe) -> Ints:
    """The positions of bars that follow missing ones. Weekends and a daily break are not gaps."""
    after = np.flatnonzero(_steps(times) > timeframe.seconds) + 1
    closed, reopened = times[after - 1] + timeframe.seconds, times[after]
    if timeframe.seconds > DAY_SECONDS:
        return after
    sunday_noon = (reopened - 3 * DAY_SECONDS) // (7 * DAY_SECONDS) * (7 * DAY_SECONDS) + 3 * DAY_SECONDS + 43_200
    weekend = (closed < sunday_noon) & (closed >= sunday_noon - 2 * DAY_SECONDS)
    weekend &= reopened < sunday_noon + 1.5 * DAY_SECONDS
    _, kind, counts = np.unique(
        (reopened - closed) * DAY_SECONDS + closed % DAY_SECONDS, return_inverse=True, return_counts=True
    )
    trading_days = np.count_nonzero(np.diff(times // DAY_SECONDS))
    daily_break = (counts[kind] >= max(2, trading_days / 4)) & (reopened - closed < DAY_SECONDS)
    return after[~weekend & ~daily_break]
