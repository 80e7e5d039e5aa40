"""A feed that plays recorded bars through the simulated broker."""

from collections.abc import Mapping

import numpy as np

from trader.broker.simulated import SimulatedBroker
from trader.market.bars import Bars, Timeframe


class Playback:
    """Implements `Feed`. The clock stands at a bar's open: earlier bars have closed, and that open is the quote.

    The last bar's close has no next quote, so playback ends with that bar's final second.
    """

    def __init__(
        self,
        broker: SimulatedBroker,
        bars: Mapping[str, Bars],
        start_time: int,
        finer_bars: Mapping[str, Bars] | None = None,
    ) -> None:
        """Stand at the first open from `start_time` on. `finer_bars` settle the order of events within a bar."""
        self.broker = broker
        self._tracks = {
            symbol: _Track(symbol, symbol_bars, (finer_bars or {}).get(symbol), start_time)
            for symbol, symbol_bars in bars.items()
        }
        opens = np.unique(np.concatenate([symbol_bars.time for symbol_bars in bars.values()]))
        self._opens = opens[opens >= start_time]
        self._end_time = max(int(each.time[-1]) + each.timeframe.seconds - 1 for each in bars.values())
        self._step = -1
        self._now = start_time
        self.advance()

    def __len__(self) -> int:
        """How many bars there are to play, from the start."""
        return len(self._opens)

    @property
    def finished(self) -> bool:
        return self._step >= len(self._opens)

    def advance(self) -> bool:
        """Play the forming bars and move to the next open. Returns False when there is none."""
        self._step += 1
        self._now = self._end_time if self.finished else self._opens.item(self._step)
        for track in self._tracks.values():
            track.play_until(self.broker, self._now + self.finished)
        return not self.finished

    def now(self) -> int:
        return self._now

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        track = self._tracks[symbol]
        closed = max(track.forming + self.finished, 0)
        return track.bars[max(track.bars.count_before(after_time + 1), closed - limit) : closed]

    def forming_since(self, symbol: str) -> int:
        track = self._tracks[symbol]
        return track.bars.time.item(max(track.forming, 0))


class _Track:
    """One symbol's place in its bars."""

    def __init__(self, symbol: str, bars: Bars, finer: Bars | None, start_time: int) -> None:
        self.symbol, self.bars, self.finer = symbol, bars, finer
        self.forming = bars.count_before(start_time) - 1
        self._played = True
        self._bar_seconds = bars.timeframe.seconds

    def play_until(self, broker: SimulatedBroker, time: int) -> None:
        bars, following = self.bars, self.forming + 1
        opens_now = following < len(bars) and bars.time.item(following) == time
        if not self._played and (opens_now or bars.time.item(self.forming) + self._bar_seconds <= time):
            self._play_forming(broker, time)
            self._played = True
        if opens_now:
            self.forming, self._played = following, False
            broker.on_quote(self.symbol, time, bars.open.item(following), self._last_known_spread_points(time))

    def _last_known_spread_points(self, time: int) -> float:
        """A bar's own spread is not known until it closes, so its first quote carries the one before."""
        if self.finer is not None:
            minute = self.finer.count_before(time) - 1
            if minute >= 0 and self.forming > 0 and self.finer.time[minute] >= self.bars.time[self.forming - 1]:
                return self.finer.spread_points.item(minute)
        return self.bars.spread_points.item(self.forming - 1) if self.forming else 0.0

    def _play_forming(self, broker: SimulatedBroker, next_time: int) -> None:
        bars, first, last = self.bars, self.forming, self.forming + 1
        start_time = bars.time.item(first)
        if self.finer is not None:
            span = self.finer.count_before(start_time), self.finer.count_before(start_time + self._bar_seconds)
            if span[0] < span[1]:
                bars, (first, last) = self.finer, span
        if not broker.positions():
            first = last - 1
        for row in range(first, last):
            broker.play(self.symbol, bars, row, next_time)
