"""Closed bars from a terminal whose first answers may be partial, stale or out of order."""

import time

from trader.bridge.wire import MAX_PAGE_BARS, TAIL_BARS
from trader.broker.protocol import BrokerUnavailableError
from trader.broker.records import bars_of, timeframe_code
from trader.broker.session import Session
from trader.market.bars import DAY_SECONDS, Bars, Timeframe

MAX_ASKS = 8


class History:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.timeframe_codes: dict[str, int] = {}
        """The timeframe last asked for in each symbol, whose newest bars then come with every poll."""
        self.forming_since: dict[str, int] = {}
        self.is_capped = False
        """Whether the terminal's "Max bars in chart" cut the last download short."""
        self._trusted: dict[str, tuple[Timeframe, int]] = {}  # With the count of outages at the last download.

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        tail = self._session.tails.get(symbol)
        is_trusted = self._trusted.get(symbol) == (timeframe, self._session.outages)
        if tail and is_trusted and tail[0][0] <= after_time:
            times = [row[0] for row in tail]
            if times == sorted(set(times)) and all(time <= after_time for time in times[:-1]):
                self.forming_since[symbol] = times[-1]
                return Bars.empty(timeframe)  # Most polls end here.
            bars = bars_of(tail, timeframe)
            if len(bars) == len(tail):
                return self._closed(symbol, bars, after_time, limit)
        bars = self._download(symbol, timeframe, after_time, limit)
        self.timeframe_codes[symbol] = timeframe_code(timeframe)
        self._trusted[symbol] = timeframe, self._session.outages
        # What was read before the download may be older than its last bar.
        self._session.tails.pop(symbol, None)
        self._session.quotes.pop(symbol, None)
        return self._closed(symbol, bars, after_time, limit)

    def _closed(self, symbol: str, bars: Bars, after_time: int, limit: int) -> Bars:
        forming = len(bars) - 1
        self.forming_since[symbol] = bars.time.item(forming)
        return bars[max(bars.count_before(after_time + 1), forming - limit) : forming]

    def _download(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        """Ask until the answer is up to date, and is either whole or has stopped growing."""
        quote = self._session.quote(symbol)
        possible = (quote.time - after_time + DAY_SECONDS) // timeframe.seconds if quote else limit
        count = max(min(limit, possible), TAIL_BARS) + 1
        bars, last_count = Bars.empty(timeframe), -1
        for ask in range(MAX_ASKS):
            time.sleep(self._session.settings.settle_seconds if ask else 0)
            bars, is_current = self._ask(symbol, timeframe, count)
            if is_current and (len(bars) >= count or self.is_capped or len(bars) == last_count):
                break
            last_count = len(bars) if is_current else -1
        if not len(bars):
            raise BrokerUnavailableError(f"The terminal has no {timeframe} history of {symbol} yet.")
        return bars

    def _ask(self, symbol: str, timeframe: Timeframe, count: int) -> tuple[Bars, bool]:
        """The newest bars, and whether the last of them holds the latest tick."""
        bars = Bars.empty(timeframe)
        for start in range(0, count, MAX_PAGE_BARS - 1):
            # Pages overlap by a bar, so that none starts beyond the end of history.
            size = min(count - start, MAX_PAGE_BARS)
            page = self._session.read("bars", name=symbol, timeframe=timeframe_code(timeframe), start=start, count=size)
            older = bars_of(page["rows"], timeframe)
            bars = older.between(None, bars.time.item(0)) + bars if len(bars) else older
            self.is_capped = page["is_capped"]
            if len(page["rows"]) < size:
                break
        tick_time = page["tick"]["time"] if page["tick"] else 0
        longest_seconds = timeframe.seconds + DAY_SECONDS * (timeframe is Timeframe.MN1)
        return bars, len(bars) > 0 and tick_time < bars.time.item(-1) + longest_seconds
