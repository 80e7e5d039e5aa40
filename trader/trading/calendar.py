"""The limits that depend on the time: the trading day, hours, news, rollover and the weekend."""

from bisect import bisect_left
from datetime import UTC, time

from trader.market.bars import DAY_SECONDS
from trader.market.clock import ServerClock
from trader.rules.limits import RiskSettings, minutes_of
from trader.rules.reasons import Reason

WEEK_SECONDS = 7 * DAY_SECONDS
FIRST_FRIDAY = DAY_SECONDS  # 2 January 1970
SUNDAY_NOON_AFTER_FRIDAY = 2 * DAY_SECONDS + DAY_SECONDS // 2


class Calendar:
    """Takes and gives server times. The user's own times are in the zone that the settings name."""

    def __init__(self, risk: RiskSettings, server: ServerClock) -> None:
        self._risk, self._server = risk, server
        self._zone = ServerClock(risk.zone) if risk.zone else None
        self._hours = [minutes_of(hours) for hours in risk.hours]
        self._news = sorted(self._to_server(int(news.replace(tzinfo=UTC).timestamp())) for news in risk.news)
        self._flat_seconds = None if risk.flat_from_friday is None else _seconds(risk.flat_from_friday)
        self._rollover_seconds, self._news_seconds = 60 * risk.rollover_minutes, 60 * risk.news_minutes

    def day_around(self, now: int) -> tuple[int, int]:
        """The start of the trading day that holds `now`, and of the next."""
        local = self._to_local(now)
        start = local - (local - _seconds(self._risk.day_starts)) % DAY_SECONDS
        return self._to_server(start), self._to_server(start + DAY_SECONDS)

    def is_weekend(self, now: int) -> bool:
        """Whether the user wants to be flat. Markets reopen on Sunday afternoon in American zones."""
        if self._flat_seconds is None:
            return False
        since_friday = (self._to_local(now) - FIRST_FRIDAY) % WEEK_SECONDS
        return self._flat_seconds <= since_friday < SUNDAY_NOON_AFTER_FRIDAY

    def refusal(self, now: int, bar_seconds: int) -> Reason | None:
        """Why nothing may be opened now, if so."""
        if self.is_weekend(now):
            return Reason.WEEKEND
        margin_seconds = self._rollover_seconds
        if bar_seconds < DAY_SECONDS and (now + margin_seconds) % DAY_SECONDS < 2 * margin_seconds:
            return Reason.ROLLOVER
        if self._hours:
            minute = self._to_local(now) % DAY_SECONDS // 60
            if not any((minute - start) % 1440 < ((end - start) % 1440 or 1440) for start, end in self._hours):
                return Reason.OUTSIDE_HOURS
        if self._news:
            nearest = bisect_left(self._news, now - self._news_seconds)
            if nearest < len(self._news) and self._news[nearest] <= now + self._news_seconds:
                return Reason.NEWS
        return None

    def _to_local(self, server_time: int) -> int:
        return self._zone.from_utc(self._server.to_utc(server_time)) if self._zone else server_time

    def _to_server(self, local_time: int) -> int:
        return self._server.from_utc(self._zone.to_utc(local_time)) if self._zone else local_time


def _seconds(time_of_day: time) -> int:
    return time_of_day.hour * 3600 + time_of_day.minute * 60 + time_of_day.second
