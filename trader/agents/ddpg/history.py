"""Recent bars with their state rows, in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.agents.ddpg.forecast import Forecast, predict
from trader.agents.ddpg.state import WINDOW_BARS, Rows, StateLayout
from trader.agents.ddpg.volatility import volatility
from trader.market.bars import COLUMNS, Bars, Floats, Timeframe

AHEAD_BARS = 2048
"""How far past the last bar found the rows are ready."""
_SPARE_BARS = 2048
_CHUNK_BARS = 8192
FORECAST_UNIT = 0.1
"""In deviations: a forecast this large is about as strong as an edge gets."""


class History:
    """Indices hold until the next `extend`, which may forget bars more than `keep_bars` before the last one found."""

    def __init__(self, layout: StateLayout, timeframe: Timeframe, keep_bars: int) -> None:
        self._layout, self._keep_bars = layout, keep_bars
        self._found = self._forecast_end = 0
        self._found_time: int | None = None
        self._forecast: Forecast = ()
        self.bars = Bars.empty(timeframe)
        self.deviation: Floats = np.empty(0)
        self.rows: Rows = np.empty((0, layout.size), np.float32)
        """The state at each bar: the layout's inputs, then any forecast."""
        self.forecast_moves: Floats = np.empty(0)
        """That forecast times the deviation. Runs of it are read far faster than a column of `rows`."""
        columns = (getattr(self.bars, name) for name in COLUMNS)
        self._stores: list[NDArray[Any]] = [*columns, self.deviation, self.rows, self.forecast_moves]

    def find(self, bar_time: int) -> int:
        """The index of the last bar that opens at or before `bar_time`; -1 if there is none."""
        if bar_time == self._found_time:
            return self._found
        index, times = self._found + 1, self.bars.time
        if not (index < len(times) and times.item(index) == bar_time):  # Bars mostly come one after another.
            index = self.bars.count_before(bar_time + 1) - 1
        if index > self._found:
            self._found, self._found_time = index, bar_time
        if self._forecast_end < index + AHEAD_BARS and self._forecast_end < len(times):
            self._fill_forecasts()
        return index

    def use(self, forecast: Forecast) -> None:
        self._forecast, self._forecast_end = forecast, 0
        self._fill_forecasts()

    def _fill_forecasts(self) -> None:
        """Only a little ahead: a replay knows all its bars from the start, and changes its forecast as it goes."""
        span = slice(self._forecast_end, self._found + 2 * AHEAD_BARS)
        rows = self.rows[span]
        self._forecast_end += len(rows)
        if self._layout.has_forecast:
            rows[:, -1] = forecasts = predict(self._forecast, rows) / FORECAST_UNIT
            self.forecast_moves[span] = forecasts * self.deviation[span]

    def extend(self, bars: Bars) -> None:
        if len(self.bars):
            bars = bars.between(int(self.bars.time[-1]) + 1, None)
        if not len(bars):
            return
        start, self._found_time = self._make_room(len(bars)), None
        end = start + len(bars)
        for store, name in zip(self._stores, COLUMNS, strict=False):
            store[start:end] = getattr(bars, name)
        *columns, self.deviation, self.rows, self.forecast_moves = (store[:end] for store in self._stores)
        self.bars = Bars(self.bars.timeframe, *columns)
        for first in range(start, end, _CHUNK_BARS):
            known, last = min(first, WINDOW_BARS), first + _CHUNK_BARS
            window = self.bars[first - known : last]
            deviations = volatility(window)
            self.deviation[first:last] = deviations.ahead[known:]
            self.rows[first:last, : len(self._layout.names)] = self._layout.rows(window, deviations, known)

    def _make_room(self, count: int) -> int:
        """Returns where the next `count` bars go."""
        size = len(self.bars)
        if size + count <= len(self._stores[0]):
            return size
        dropped = max(0, self._found - self._keep_bars)
        kept = size - dropped
        capacity = max(kept + count, self._keep_bars) + _SPARE_BARS
        for number, old in enumerate(self._stores):
            fits = kept + count + _SPARE_BARS // 2 <= len(old)
            self._stores[number] = old if fits else np.empty((capacity, *old.shape[1:]), old.dtype)
            for first in range(0, kept, _SPARE_BARS):  # In pieces, as NumPy copies the whole of an overlapping source.
                last = min(first + _SPARE_BARS, kept)
                self._stores[number][first:last] = old[dropped + first : dropped + last]
        self._found, self._forecast_end = self._found - dropped, max(0, self._forecast_end - dropped)
        return kept
