"""A feed that plays recorded bars through the simulated broker."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from trader.broker.simulated import SimulatedBroker
from trader.market.bars import BarRow, Bars, Timeframe

_PAGE_BARS = 1024
_Entry = tuple[BarRow, float, float]
"""A bar, the spread to pay within it, and that at its first quote."""
_NO_BAR: BarRow = (2**62, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
_NO_MORE: _Entry = (_NO_BAR, 0.0, 0.0)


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
            symbol: _Track(broker, symbol, symbol_bars, (finer_bars or {}).get(symbol), start_time)
            for symbol, symbol_bars in bars.items()
        }
        self._opens = reduce(np.union1d, (each.between(start_time, None).time for each in bars.values()))
        self._end_time = max(int(each.time[-1]) + each.timeframe.seconds - 1 for each in bars.values())
        self._step = -1
        self._now = start_time
        self.finished = False
        self.advance()

    def __len__(self) -> int:
        """How many bars there are to play, from the start."""
        return len(self._opens)

    def advance(self) -> bool:
        """Play the forming bars and move to the next open. Returns False when there is none."""
        self._step += 1
        self.finished = finished = self._step >= len(self._opens)
        self._now = now = self._end_time if finished else self._opens.item(self._step)
        for track in self._tracks.values():
            track.play_until(now + finished)
        return not finished

    def now(self) -> int:
        return self._now

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        track = self._tracks[symbol]
        closed = max(track.forming + self.finished, 0)
        return track.bars[max(track.bars.count_before(after_time + 1), closed - limit) : closed]

    def closed_rows(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Sequence[BarRow]:
        track = self._tracks[symbol]
        if track.before_newest[0] == after_time and not self.finished:
            return (track.newest,)
        return self.closed_bars(symbol, timeframe, after_time, limit).rows()

    def forming_since(self, symbol: str) -> int:
        return self._tracks[symbol].forming_time


class _Track:
    """One symbol's place in its bars."""

    def __init__(self, broker: SimulatedBroker, symbol: str, bars: Bars, finer: Bars | None, start_time: int) -> None:
        self._broker, self._symbol, self._finer = broker, symbol, finer
        self._terms, self._bar_seconds = broker.terms(symbol), bars.timeframe.seconds
        self.bars, self.forming = bars, bars.count_before(start_time) - 1
        self.forming_time: int = bars.time.item(max(self.forming, 0))
        self.before_newest = self.newest = self._forming_row = _NO_BAR
        """The two newest closed bars, once they have been played."""
        self._coming = self._read(self.forming + 1)
        self._following = next(self._coming, _NO_MORE)
        self._next_open_time = self._following[0][0]
        self._unplayed: _Entry | None = None
        # A restart may fall inside a slower symbol's bar, which is then still to be played.
        is_inside = self.forming >= 0 and start_time < self.forming_time + self._bar_seconds
        if is_inside and self._next_open_time > start_time:
            self._unplayed = next(self._read(self.forming))

    def play_until(self, time: int) -> None:
        opens = time == self._next_open_time
        if self._unplayed is not None and (opens or self.forming_time + self._bar_seconds <= time):
            if self._finer is None or not self._play_minutes(self._finer, time):
                self._play(self._unplayed, time, self._bar_seconds)
            self._unplayed = None
        if opens:
            self.before_newest, self.newest = self.newest, self._forming_row
            self._unplayed = self._following
            self._forming_row, _, spread = self._following
            self._following = next(self._coming, _NO_MORE)
            self._next_open_time, self.forming_time, bid = self._following[0][0], time, self._forming_row[1]
            self.forming += 1
            if self._finer is not None:
                spread = self._last_minutes_spread(self._finer, bid, spread)
            self._broker.move(self._symbol, time, bid, bid, bid, bid, spread)

    def _read(self, start: int) -> Iterator[_Entry]:
        """A bar's own spread is not known until it closes, so its first quote carries the one before."""
        for first in range(start, len(self.bars), _PAGE_BARS):
            page = self.bars[first : first + _PAGE_BARS]
            earlier = np.append(self.bars.spread_points[first - 1] if first else 0, page.spread_points[:-1])
            spreads = (self._terms.spread(points, page.open).tolist() for points in (page.spread_points, earlier))
            yield from zip(page.rows(), *spreads, strict=True)

    def _last_minutes_spread(self, finer: Bars, bid: float, otherwise: float) -> float:
        minute = finer.count_before(self.forming_time) - 1
        if minute >= 0 and self.forming > 0 and finer.time[minute] >= self.bars.time[self.forming - 1]:
            return float(self._terms.spread(finer.spread_points.item(minute), bid))
        return otherwise

    def _play(self, entry: _Entry, next_time: int, seconds: int) -> None:
        (time, open_, high, low, close, _, _), spread, _ = entry
        end_time = time + seconds if time + seconds < next_time else next_time
        self._broker.move(self._symbol, end_time - 1, open_, high, low, close, spread)

    def _play_minutes(self, finer: Bars, next_time: int) -> bool:
        """Returns whether the forming bar has any."""
        minutes = finer.between(self.forming_time, self.forming_time + self._bar_seconds)
        if not self._broker.positions():
            minutes = minutes[-1:]
        spreads = self._terms.spread(minutes.spread_points, minutes.open).tolist()
        for entry in zip(minutes.rows(), spreads, spreads, strict=True):
            self._play(entry, next_time, finer.timeframe.seconds)
        return bool(spreads)
