"""A trade server's wall clock, which MetaTrader reports as if it were UTC."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from pydantic import AfterValidator

from trader.market.bars import DAY_SECONDS, Ints

USUAL_ZONE = "NY+7"
_EPOCH = datetime(1970, 1, 1)
_SHIFTED_ZONE = re.compile(r"(NY|UTC|GMT)(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?")


@cache
def _parse(zone: str) -> tuple[str, tzinfo, int]:
    """A zone's usual spelling, the rules that it follows, and the seconds that it runs ahead of them."""
    compact = zone.replace(" ", "").upper()
    if match := _SHIFTED_ZONE.fullmatch(compact):
        base, sign, hours, minutes = match.groups("0")
        shift_seconds = (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
        return compact, ZoneInfo("America/New_York") if base == "NY" else timezone(timedelta()), shift_seconds
    for name in available_timezones():
        if name.upper() == zone.strip().replace(" ", "_").upper():
            return name, ZoneInfo(name), 0
    raise ValueError(
        f"{zone!r} is not a time zone; write NY+7 (New York plus 7 hours), an offset such as UTC+2, "
        "or a name such as Europe/Athens"
    )


Zone = Annotated[str, AfterValidator(lambda zone: _parse(zone)[0])]
"""A settings field that holds a valid zone."""


class ServerClock:
    """Converts between UTC and a wall clock, both as seconds since 1970."""

    def __init__(self, zone: str = USUAL_ZONE) -> None:
        self.zone, self._rules, self._shift_seconds = _parse(zone)

    def from_utc(self, utc_time: int) -> int:
        return utc_time + self._shift_seconds + _offset_seconds(datetime.fromtimestamp(utc_time, self._rules))

    def to_utc(self, server_time: int) -> int:
        """In the hour that the clock repeats in autumn, the first of the two moments."""
        local_time = server_time - self._shift_seconds
        return local_time - _offset_seconds((_EPOCH + timedelta(seconds=int(local_time))).replace(tzinfo=self._rules))

    def from_utc_array(self, utc_times: Ints) -> Ints:
        return _convert_all(self.from_utc, utc_times)

    def to_utc_array(self, server_times: Ints) -> Ints:
        return _convert_all(self.to_utc, server_times)


def _offset_seconds(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())


def _convert_all(convert: Callable[[int], int], times: Ints) -> Ints:
    """Converts once a day, and time by time only on the days when the clock changes."""
    days, day_of_time = np.unique(times // DAY_SECONDS, return_inverse=True)
    at_start, at_end = (
        np.array([convert(time) - time for time in (days * DAY_SECONDS + second).tolist()], np.int64)
        for second in (0, DAY_SECONDS - 1)
    )
    result: Ints = times + at_start[day_of_time]
    changing = (at_start != at_end)[day_of_time]
    result[changing] = [convert(time) for time in times[changing].tolist()]
    return result
