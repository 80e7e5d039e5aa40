"""What is worth an alert: the daemon's events, and what shows only in its status over time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from trader.market.bars import DAY_SECONDS
from trader.market.clock import ServerClock
from trader.rules.reasons import Reason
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
    def of(cls, event: Event) -> "Alert":
        # The time comes first, so that no symbol or comment starts a line, where it could be a formula or a command.
        subject = f" {event.symbol}" if event.symbol else ""
        return cls(event.level, str(event.code), (one_line(f"{_minute(event.time)}{subject}: {event.message}"),))


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MOST_LINE_CHARACTERS])


class AlertRules:
    def __init__(self, settings: AlertSettings, config: TradingConfig) -> None:
        self._settings, self._server = settings, config.terminal_clock()
        self._calendar = Calendar(config.risk, self._server)
        self._last: Status | None = None
        self._day_end_time = self._active_time = self._reminded_time = self._opened = self._closed = 0
        self._day_had_bars = self._is_disabled = False
        self._stale_bar_times: dict[str, int | None] = {}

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
        yield from map(Alert.of, self._permission(status))
        yield from self._idleness(status)

    def _end_day(self, now: int) -> Iterator[Alert]:
        if self._last is None or not 0 < self._day_end_time <= now:
            return
        if self._settings.daily_summary and (self._day_had_bars or self._closed):
            yield _summary(self._last, self._opened, self._closed)
        self._day_end_time = self._opened = self._closed = 0
        self._day_had_bars = False

    def _staleness(self, now: int, symbol: str, lane: SymbolStatus) -> Iterator[Event]:
        if symbol in self._stale_bar_times:
            if self._stale_bar_times[symbol] != lane["last_bar_time"]:
                del self._stale_bar_times[symbol]
                yield Event(now, "info", "bars_back", "Bars arrive again.", symbol)
            return
        grace_seconds, age_seconds = round(60 * self._settings.stale_minutes), lane["last_bar_age_seconds"]
        if not grace_seconds or age_seconds is None or age_seconds < lane["bar_seconds"] + grace_seconds:
            return
        if all(self._is_market_open(time) for time in range(now, now - grace_seconds - 1, -60)):
            self._stale_bar_times[symbol] = lane["last_bar_time"]
            message = (
                f"The last {lane['timeframe']} bar closed {timedelta(seconds=age_seconds)} ago, though the market "
                "should be open. Check the terminal's connection with `trader doctor`."
            )
            yield Event(now, "warning", "stale_bars", message, symbol)

    def _is_market_open(self, time: int) -> bool:
        """The terminal's Python interface does not tell a symbol's sessions, so the usual ones are assumed."""
        if self._calendar.refusal(time, DAY_SECONDS):
            return False
        moment = datetime.fromtimestamp(_MARKET_CLOCK.from_utc(self._server.to_utc(time)), UTC)
        is_workday = moment.weekday() < 5 and (moment.month, moment.day) not in HOLIDAYS
        return self._settings.open_on_weekends or (is_workday and moment.hour > 0)

    def _permission(self, status: Status) -> Iterator[Event]:
        refused = [lane for lane in status["symbols"].values() if lane["reason"] == Reason.TRADING_DISABLED]
        if refused and not self._is_disabled:
            yield Event(status["server_time"], "error", Reason.TRADING_DISABLED, refused[0]["explanation"])
        self._is_disabled = bool(refused)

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
