"""Paper trading: a real feed's bars and quotes, played through the simulated broker."""

from trader.broker.client import TerminalClient
from trader.broker.protocol import Feed
from trader.broker.simulated import SimulatedBroker
from trader.market.bars import Bars, Timeframe

LATE_ENTRY_SECONDS = 30


class PaperFeed(Feed):
    """The engine asks for bars at every poll, and each time the broker is brought up to date."""

    def __init__(self, terminal: TerminalClient, broker: SimulatedBroker) -> None:
        self._terminal, self._broker = terminal, broker
        self._played_until: dict[str, int] = {}

    def now(self) -> int:
        return self._terminal.now()

    def forming_since(self, symbol: str) -> int:
        return self._terminal.forming_since(symbol)

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        bars = self._terminal.closed_bars(symbol, timeframe, after_time, limit)
        if last_quote := self._broker.quote(symbol):
            # Polls miss prices in between, and downtime misses whole bars; a closed bar's range holds them all.
            unplayed = bars.between(self._played_until.get(symbol, last_quote.time - timeframe.seconds + 1), None)
            for time, open_, high, low, close, _, spread_points in unplayed.rows():
                end_time = min(time + timeframe.seconds, self._terminal.forming_since(symbol)) - 1
                if time <= last_quote.time:  # Its open is past, and so may its extremes be for a late entry.
                    open_ = min(max(last_quote.bid, low), high)
                    if self._entered_after(symbol, time + LATE_ENTRY_SECONDS):
                        low, high = sorted((open_, close))
                self._broker.on_bar(symbol, end_time, open_, high, low, close, spread_points)
                self._played_until[symbol] = time + 1
        if quote := self._terminal.quote(symbol):
            spread_points = round(quote.spread / self._broker.terms(symbol).point)
            self._broker.on_quote(symbol, quote.time, quote.bid, spread_points)
        return bars

    def _entered_after(self, symbol: str, time: int) -> bool:
        return any(held.symbol == symbol and held.open_time > time for held in self._broker.positions())
