"""Closed bars of one symbol. Every time in `trader` is the server's wall clock, as seconds since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

BarRow = tuple[int, float, float, float, float, float, float]
"""One bar's `COLUMNS` as plain numbers, which are far quicker to use one at a time."""

DAY_SECONDS = 86_400
COLUMNS = ("time", "open", "high", "low", "close", "tick_volume", "spread_points")


class Timeframe(StrEnum):
    """MetaTrader's timeframes. `Timeframe("h1")` is accepted too."""

    M1, M2, M3, M4, M5, M6, M10 = "M1", "M2", "M3", "M4", "M5", "M6", "M10"
    M12, M15, M20, M30 = "M12", "M15", "M20", "M30"
    H1, H2, H3, H4, H6, H8, H12 = "H1", "H2", "H3", "H4", "H6", "H8", "H12"
    D1, W1, MN1 = "D1", "W1", "MN1"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).strip().upper())

    @cached_property
    def seconds(self) -> int:
        """A bar's length; 30 days for a month."""
        unit = self.value.rstrip("0123456789")
        unit_seconds = {"M": 60, "H": 3600, "D": DAY_SECONDS, "W": 7 * DAY_SECONDS, "MN": 30 * DAY_SECONDS}[unit]
        return unit_seconds * int(self.value.removeprefix(unit))


@dataclass(frozen=True, slots=True, eq=False)
class Bars:
    """Bid prices, oldest first, at strictly increasing opening times. A missing volume or spread is 0."""

    timeframe: Timeframe
    time: Ints
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    tick_volume: Floats
    spread_points: Floats

    @classmethod
    def empty(cls, timeframe: Timeframe) -> Bars:
        return cls(timeframe, np.empty(0, np.int64), *np.empty((6, 0)))

    @classmethod
    def from_rows(cls, timeframe: Timeframe, rows: Sequence[BarRow]) -> Bars:
        times, *others = np.array(rows).T.copy()
        return cls(timeframe, times.astype(np.int64), *others)

    def rows(self) -> list[BarRow]:
        return list(zip(*(getattr(self, column).tolist() for column in COLUMNS), strict=True))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Ints | NDArray[np.bool_]) -> Bars:
        return Bars(
            self.timeframe,
            self.time[rows],
            self.open[rows],
            self.high[rows],
            self.low[rows],
            self.close[rows],
            self.tick_volume[rows],
            self.spread_points[rows],
        )

    def __add__(self, later: Bars) -> Bars:
        return Bars(self.timeframe, *(np.concatenate([getattr(self, c), getattr(later, c)]) for c in COLUMNS))

    def count_before(self, time: int) -> int:
        """How many bars open before `time`, which is also the index of a bar that opens at it."""
        return int(self.time.searchsorted(time))

    def between(self, start_time: int | None, end_time: int | None) -> Bars:
        """The bars that open from `start_time` up to, but not at, `end_time`."""
        start, end = (None if time is None else self.count_before(time) for time in (start_time, end_time))
        return self[start:end]


def iso_time(time: int) -> str:
    """A server time as `2024-01-02T03:00:00`."""
    return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat()
