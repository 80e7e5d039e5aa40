"""One symbol's passage through the engine: its agent, the bars seen, and those still to be learned from."""

from collections import deque
from dataclasses import dataclass, field

from trader.agents.protocol import Agent, Situation
from trader.broker.protocol import Feed, Quote
from trader.market.bars import DAY_SECONDS, BarRow, Bars, Timeframe
from trader.rules.reasons import Reason
from trader.rules.terms import Terms
from trader.trading.journal import Journal

MOST_MISSED_BARS = 2000
"""After a longer gap, the agent reviews only this many of the latest bars."""
USUAL_SPREAD_BARS = 101


@dataclass(slots=True)
class Lane:
    symbol: str
    timeframe: Timeframe
    agent: Agent
    observed_time: int = 0
    """Of the newest bar that the agent was shown in advance, as in a replay."""
    last_bar_time: int | None = None
    """Of the newest closed bar that the journal has."""
    bar_count: int = 0
    """Holding times are counted in bars, so that weekends do not use them up."""
    undecided: BarRow | None = None
    last_reason: Reason | None = None
    last_detail: str = ""
    unreviewed: deque[tuple[int, Situation | None]] = field(default_factory=lambda: deque(maxlen=MOST_MISSED_BARS))
    _most_bars: int = 0
    _spreads_points: deque[float] = field(default_factory=lambda: deque(maxlen=USUAL_SPREAD_BARS))

    def load_history(self, feed: Feed) -> None:
        """Show the agent the past, and queue what it has not reviewed."""
        self._most_bars = self.agent.history_bars + MOST_MISSED_BARS
        history = feed.closed_bars(self.symbol, self.timeframe, 0, self._most_bars)
        if self.last_bar_time is None:  # A bar that closed before the first start is history, not a signal.
            self.last_bar_time = history.time.item(-1) if len(history) else 0
        known = history.between(None, self.last_bar_time + 1)
        if len(known):
            self.agent.observe(known)
        self._spreads_points.extend(known.spread_points[-USUAL_SPREAD_BARS:].tolist())
        self.unreviewed.clear()
        missed = known.between(self.agent.reviewed_time + 1, None).time[-MOST_MISSED_BARS:]
        self.unreviewed.extend((time, None) for time in missed.tolist())

    def poll(self, feed: Feed, journal: Journal) -> bool:
        """Take in newly closed bars, each journalled as stale until it is decided. Returns whether any came."""
        rows = feed.closed_rows(self.symbol, self.timeframe, self.last_bar_time or 0, self._most_bars)
        if not rows:
            return False
        if rows[-1][0] > self.observed_time:
            self.agent.observe(Bars.from_rows(self.timeframe, rows))
        for row in rows:
            self.undecided, self.last_bar_time = row, row[0]
            self.bar_count += 1
            self._spreads_points.append(row[-1])
            self.unreviewed.append((row[0], None))
            self.note(journal, row, Reason.STALE_BAR)
        return True

    def note(self, journal: Journal, bar: BarRow, reason: Reason, signal: float = 0.0, detail: str = "") -> None:
        self.last_reason, self.last_detail = reason, detail
        time, open_, high, low, close, volume, spread_points = bar
        row = self.symbol, time, open_, high, low, close, volume, spread_points, reason, signal, detail
        journal.put("decisions", (self.symbol, time), row)

    def is_fresh(self, feed: Feed, now: int) -> bool:
        """A bar is known to have closed at the next one's first tick, which on daily bars can be hours in."""
        age, seconds = now - feed.forming_since(self.symbol), self.timeframe.seconds
        return age <= 30 or age <= seconds // (10 if seconds < DAY_SECONDS else 4)

    def is_wide(self, quote: Quote, terms: Terms, multiple: float) -> bool:
        """Whether the spread is above that multiple of its usual level, which is taken to be 3 points or more."""
        if quote.spread <= multiple * (3.0 * terms.point):
            return False
        median_points = sorted(self._spreads_points)[len(self._spreads_points) // 2]
        return bool(quote.spread > multiple * terms.spread(median_points, quote.bid))
