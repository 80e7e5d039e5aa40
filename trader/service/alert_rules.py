"""What is worth an alert: the daemon's events, and what shows only in its status over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from trader.market.bars import DAY_SECONDS
from trader.market.clock import ServerClock
from trader.service.alert_settings import AlertSettings
from trader.service.status import Status, SymbolStatus
from trader.trading.calendar import Calendar
from trader.trading.config import TradingConfig
from trader.trading.events import Event, Level

MOST_LINE_CHARACTERS = 400
HOLIDAYS = ((12, 25), (1, 1))
_MARKET_CLOCK = ServerClock("NY+7")
"""On this clock the currency week is Monday to Friday, and metals and indices rest in each day's first hour."""


class Alert(NamedTuple):
    level: Level
    code: str
    lines: tuple[str, ...]

    @classmethod
    def of(cls, event: Event) -> Alert:
        # The time comes first, so that no symbol or comment starts a line, where it could be a formula or a command.
        subject = f" {event.symbol}" if event.symbol else ""
        return cls(event.level, str(event.code), (one_line(f"{_minute(event.time)}{subject}: {event.message}"),))


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MOST_LINE_CHARACTERS])


@dataclass
class _Wait:
    """For a symbol's next bar. Only the minutes in which the market is open count."""

    since_time: int
    counted_time: int
    open_seconds: int = 0
    is_told: bool = False


class AlertRules:
    def __init__(self, settings: AlertSettings, config: TradingConfig) -> None:
        self._settings, self._server = settings, config.terminal_clock()
        self._calendar = Calendar(config.risk, self._server)
        self._last: Status | None = None
        self._day_end_time = self._active_time = self._reminded_time = self._opened = self._closed = 0
        self._day_had_bars = False
        self._waits: dict[str, _Wait] = {}

    def on_event(self, event: Event) -> Iterator[Alert]:
        yield from self._end_day(event.time)
        if event.code == "opened":
            self._opened += 1
            self._active_time = event.time
        self._closed += event.code == "closed"
        if event.level != "trade" or self._settings.trades:
            yield Alert.of(event)

    def on_status(self, status: Status) -> Iterator[Alert]:
        if status["phase"] != "running":  # Its clock stands still, and an event has said why.
            return
        now = status["server_time"]
        yield from self._end_day(now)
        self._day_end_time = self._day_end_time or self._calendar.day_around(now)[1]
        self._day_had_bars |= self._last is not None and _bar_times(self._last) != _bar_times(status)
        self._last = status
        for symbol, lane in status["symbols"].items():
            yield from map(Alert.of, self._staleness(now, symbol, lane))
        yield from self._idleness(status)

    def _end_day(self, now: int) -> Iterator[Alert]:
        if self._last is None or not 0 < self._day_end_time <= now:
            return
        if self._settings.daily_summary and (self._day_had_bars or self._closed):
            yield _summary(self._last, self._opened, self._closed)
        self._day_end_time = self._opened = self._closed = 0
        self._day_had_bars = False

    def _staleness(self, now: int, symbol: str, lane: SymbolStatus) -> Iterator[Event]:
        if not self._settings.stale_minutes or lane["last_bar_time"] is None:
            return
        closed_time, wait = lane["last_bar_time"] + lane["bar_seconds"], self._waits.get(symbol)
        if wait is None or wait.since_time != closed_time:
            if wait and wait.is_told:
                yield Event(now, "info", "bars_back", "Bars arrive again.", symbol)
            wait = self._waits[symbol] = _Wait(closed_time, closed_time)
        most_seconds = lane["bar_seconds"] + 60 * self._settings.stale_minutes
        while wait.open_seconds < most_seconds and wait.counted_time + 60 <= now:
            wait.open_seconds += 60 * self._is_market_open(wait.counted_time)
            wait.counted_time += 60
        if wait.open_seconds >= most_seconds and not wait.is_told and self._is_market_open(now):
            wait.is_told = True
            message = (
                f"No {lane['timeframe']} bar has closed since {_minute(closed_time)}, though the market should be "
                "open. Check the terminal's connection with `trader doctor`."
            )
            yield Event(now, "warning", "stale_bars", message, symbol)

    def _is_market_open(self, time: int) -> bool:
        """The terminal's Python interface does not tell a symbol's sessions, so the usual ones are assumed."""
        if self._calendar.refusal(time, DAY_SECONDS):
            return False
        moment = datetime.fromtimestamp(_MARKET_CLOCK.from_utc(self._server.to_utc(time)), UTC)
        is_workday = moment.weekday() < 5 and (moment.month, moment.day) not in HOLIDAYS
        return self._settings.open_on_weekends or (is_workday and moment.hour > 0)

    def _idleness(self, status: Status) -> Iterator[Alert]:
        now = status["server_time"]
        self._active_time = self._active_time or now
        if 0 < self._settings.idle_days * DAY_SECONDS <= now - max(self._active_time, self._reminded_time):
            self._reminded_time = now
            first = f"{_minute(now)}: No position has been opened since {_minute(self._active_time)}."
            yield Alert("warning", "idle", (first, *_standings(status)))


def _summary(status: Status, opened: int, closed: int) -> Alert:
    left = ", ".join(f"{money:,.2f} to {limit.replace('_', ' ')}" for limit, money in status["allowances"].items())
    lines = [
        f"{_minute(status['server_time'])}: The day's result is {status['day_profit']:+,.2f} {status['currency']}.",
        f"Equity is {status['equity']:,.2f}. Can lose {left}.",
        f"Opened {opened} and closed {closed}; {len(status['positions'])} still open.",
    ]
    return Alert("info", "daily_summary", (*map(one_line, lines), *_standings(status)))


def _standings(status: Status) -> list[str]:
    return [
        one_line(f"On {name}: {lane['explanation']} {lane['standing']}") for name, lane in status["symbols"].items()
    ]


def _bar_times(status: Status) -> list[int | None]:
    return [lane["last_bar_time"] for lane in status["symbols"].values()]


def _minute(server_time: int) -> str:
    return f"{datetime.fromtimestamp(server_time, UTC):%Y-%m-%d %H:%M}"
