"""Which few signals a model on probation trades."""

import numpy as np
from numpy.typing import NDArray

from trader.market.bars import Floats, Ints, Timeframe

_SHIFT_SECONDS = 8 * 3600
_TRADED_SHIFTS = 2 / 3
_PAST_SHIFTS = 30
_MOST_PAST_BARS = 2400


def shift_seconds(timeframe: Timeframe) -> int:
    """A shift holds at most one trade. On slow bars it is longer, so that there is still a choice."""
    return max(_SHIFT_SECONDS, 2 * timeframe.seconds)


def past_bars(timeframe: Timeframe) -> int:
    """How many bars set the standard for a strong signal."""
    return min(_PAST_SHIFTS * shift_seconds(timeframe) // timeframe.seconds, _MOST_PAST_BARS)


def strongest(shifts: Ints, strengths: Floats | NDArray[np.float32]) -> int:
    """The index of the last shift's first signal that two of three earlier shifts would have matched; else -1."""
    starts = np.append(0, (shifts[1:] != shifts[:-1]).nonzero()[0] + 1)
    peaks = np.sort(np.maximum.reduceat(strengths, starts)[:-1])
    if not len(peaks):
        return -1
    current = strengths[starts[-1] :]
    strong = ((current >= peaks[int(len(peaks) * (1 - _TRADED_SHIFTS))]) & (current > 0)).nonzero()[0]
    return int(starts[-1] + strong[0]) if len(strong) else -1
