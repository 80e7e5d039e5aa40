"""Dates and times as bar files write them. Each distinct date and each distinct time of day is parsed once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from trader.errors import InputError
from trader.market.bars import DAY_SECONDS, Floats, Ints, iso_time

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH_DAYS = 25_569
_EARLIEST_TIME, _LATEST_TIME = -70 * 365 * DAY_SECONDS, 230 * 365 * DAY_SECONDS
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ORDERS = ("dmy", "mdy", "ymd")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+")
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,9})([-./, ]+)(\d\d?|[a-z]{3,9})[-./, ]+(\d{1,4})\.?")
_CLOCK = re.compile(
    r"(?:(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?)?\s*(z|utc|gmt)?\s*(?:([+-])(\d\d?)(?::?(\d\d))?)?"
)


@dataclass(frozen=True)
class Times:
    written: Ints
    utc: Ints | None = None
    """The same moments in UTC, if the file gives its offsets."""


def parse_times(dates: pd.Series, clocks: pd.Series | None, date_order: str) -> Times:
    """Times from one column, or from a date and a time of day. The index holds row numbers."""
    for column in (dates, clocks):
        if column is not None and column.isna().any():
            raise InputError(f"row {column.isna().idxmax()} has prices but no time. Mend or delete that row.")
    if clocks is not None and _holds_dates(clocks):  # A full time, beside a column that repeats its date
        dates, clocks = clocks, None
    if clocks is None:
        times = _whole_times(dates, date_order)
    else:
        codes = dates.factorize()[0]
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        days = _whole_times(dates.iloc[first_rows], date_order).written // DAY_SECONDS
        times = _add_clocks(days[codes] * DAY_SECONDS, clocks)
    if (far := (times.written < _EARLIEST_TIME) | (times.written > _LATEST_TIME)).any():
        raise _not_a_time(dates, int(far.argmax()))
    if (odd := times.written % 60 != 0).any():
        raise InputError(
            f"row {dates.index[int(odd.argmax())]}: {iso_time(times.written[odd.argmax()])} is not on a whole minute. "
            "Give each bar its opening time; ticks and bars under a minute cannot be read."
        )
    return times


def _holds_dates(clocks: pd.Series) -> bool:
    return bool(re.match(r"\s*(\d{9}|\d+[-./]\d+[-./]\d)", str(clocks.iloc[0])))


def _not_a_time(cells: pd.Series, position: int) -> InputError:
    return InputError(
        f"row {cells.index[position]}: {str(cells.iloc[position]).strip()[:60]!r} is not a date or time. "
        "Write it like 2024-01-31 13:00, or delete that row."
    )


def _whole_times(cells: pd.Series, date_order: str) -> Times:
    if cells.dtype.kind == "M":
        written, utc = (each.tz_localize(None).as_unit("s").to_numpy().view(np.int64) for each in _both_clocks(cells))
        return Times(written, None if cells.dt.tz is None else utc)
    text = cells.astype("str").str.strip()
    if re.fullmatch(r"(\d{8}|\d{12}|\d{14})", first := text.iloc[0]) and first[:2] in ("19", "20"):
        return _add_clocks(_parse_dates(text.str[:8], date_order), text.str[8:])
    if re.fullmatch(number := r"\d+([.,]\d+)?([eE]\+?\d+)?", first):
        if not (valid := text.str.fullmatch(number).to_numpy()).all():
            raise _not_a_time(cells, int(valid.argmin()))
        return Times(_count_times(np.asarray(text.str.replace(",", ".").astype("float64[pyarrow]"), float), cells))
    days, clocks = _split(text)
    return _add_clocks(_parse_dates(days, date_order), clocks)


def _both_clocks(cells: pd.Series) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    moments = pd.DatetimeIndex(cells)
    return moments, moments if moments.tz is None else moments.tz_convert("UTC")


def _count_times(counts: Floats, cells: pd.Series) -> Ints:
    """From a spreadsheet's days, or from seconds, milli-, micro- or nanoseconds since 1970."""
    typical = np.median(counts)
    if 10_000 < typical < 100_000:
        seconds = np.round((counts - _SPREADSHEET_EPOCH_DAYS) * 1440) * 60  # Spreadsheets round the fraction.
    else:
        seconds = np.round(counts / np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e10, 1e13, 1e16], counts)])
    if (wrong := (counts < 10_000) | ((counts < 1e8) != (10_000 < typical < 100_000)) | (seconds > _LATEST_TIME)).any():
        raise _not_a_time(cells, int(wrong.argmax()))
    return seconds.astype(np.int64)


def _split(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's date, and whatever follows it."""
    for length, pattern in ((10, r"(\d{4}[-./]\d\d[-./]\d\d|\d\d[-./]\d\d[-./]\d{4})"), (8, r"\d{8}\D")):
        if re.match(pattern, text.iloc[0]) and text.str.match(pattern).all():  # Slicing is much the faster way.
            return text.str[:length], text.str[length:]
    parts = pyarrow.compute.extract_regex(pyarrow.array(text), r"(?s)^(?P<day>.*?)(?P<clock>[T\s_,]+\d\d?:\d\d.*)?$")
    day, clock = (
        pyarrow.compute.struct_field(parts, name).to_pandas().set_axis(text.index) for name in ("day", "clock")
    )
    return day, clock


def _parse_each[Value](cells: pd.Series, parse: Callable[[str], Value | None]) -> tuple[Ints, list[Value]]:
    """The distinct values in order of appearance, parsed, and which of them each cell holds."""
    codes, distinct = pd.factorize(cells)
    values = []
    for code, text in enumerate(distinct.tolist()):
        if (value := parse(str(text).strip().lower())) is None:
            raise _not_a_time(cells, int((codes == code).argmax()))
        values.append(value)
    return codes, values


def _add_clocks(days: Ints, clocks: pd.Series) -> Times:
    # Spreadsheets drop leading zeros, so 100 is 01:00 among four-digit times and 00:01:00 among six-digit ones.
    digits = 6 if clocks.drop_duplicates().astype("str").str.fullmatch(" *[0-9]{5,6} *").any() else 4
    codes, values = _parse_each(clocks, lambda text: _parse_clock(text, digits))
    written = days + np.array([seconds for seconds, _ in values], np.int64)[codes]
    zoned = np.array([offset is not None for _, offset in values])
    if not zoned.any():
        return Times(written)
    if not zoned.all():
        row = clocks.index[int(zoned[codes].argmin())]
        raise InputError(f"row {row} has no time zone, though other rows have. Write all times the same way.")
    return Times(written, written - np.array([offset for _, offset in values], np.int64)[codes])


def _parse_clock(text: str, digits: int) -> tuple[int, int | None] | None:
    """Seconds since midnight, and the offset from UTC if one is written."""
    text = text.lstrip("t_, ")
    if re.fullmatch(r"0[.,]\d+", text):  # A spreadsheet's fraction of a day
        return round(float(text.replace(",", ".")) * 1440) * 60, None
    if not (match := _CLOCK.fullmatch(text.zfill(digits) if text.isdigit() else text)):
        return None
    hour, minute, second, zone_hour, zone_minute = (int(match[group] or 0) for group in (1, 2, 3, 7, 8))
    if hour > (12 if match[4] else 23) or max(minute, second, zone_minute) > 59 or zone_hour > 14:
        return None
    if match[4]:
        hour = hour % 12 + 12 * (match[4] == "pm")
    offset = (zone_hour * 3600 + zone_minute * 60) * (-1 if match[6] == "-" else 1)
    return hour * 3600 + minute * 60 + second, offset if match[5] or match[6] else None


@dataclass(frozen=True)
class _Date:
    parts: tuple[int, int, int]
    orders: tuple[str, ...]
    """The orders that its spelling allows."""
    mark: str

    def time(self, order: str) -> int | None:
        """Its midnight if read in `order`, or None if that is no date."""
        order = order if len(self.orders) > 1 else self.orders[0]
        if order not in self.orders:
            return None
        year, month, day = (self.parts[order.index(letter)] for letter in "ymd")
        year += 0 if year > 99 else 1900 if year >= 70 else 2000
        try:
            return (date(year, month, day).toordinal() - _EPOCH_DAY) * DAY_SECONDS
        except ValueError:
            return None


def _parse_date(text: str) -> _Date | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _WEEKDAY.sub("", text))
    if not (match := _DATE.fullmatch(text)):
        return None
    first, mark, second, third = match.groups()
    if any(part.isalpha() and part[:3] not in _MONTHS for part in (first, second)):
        return None
    one, two = (_MONTHS.index(part[:3]) + 1 if part.isalpha() else int(part) for part in (first, second))
    orders: tuple[str, ...]
    if first.isalpha():
        orders = ("mdy",)
    elif len(first) == 4:
        orders = ("ymd",)
    elif second.isalpha():
        orders = ("dmy",)
    else:
        orders = _ORDERS if len(third) == 2 else _ORDERS[:2]
    parsed = _Date((one, two, int(third)), orders, mark)
    return parsed if len(third) in (2, 4) or len(first) == 4 else None


def _parse_dates(cells: pd.Series, date_order: str) -> Ints:
    codes, dates = _parse_each(cells, _parse_date)

    def where(code: int) -> str:
        position = int((codes == code).argmax())
        return f"row {cells.index[position]} ({cells.iloc[position]})"

    spellings = [each.mark if len(each.orders) > 1 else None for each in dates]
    if odd := next((code for code, spelling in enumerate(spellings) if spelling != spellings[0]), 0):
        raise InputError(
            f"{where(0)} and {where(odd)} spell dates differently, as when a spreadsheet swaps the day and month of "
            "some. Use the file as it was first saved, or write all dates like 2024-01-31."
        )
    orders = dates[0].orders if date_order == "auto" or spellings[0] is None else (date_order,)
    readings = {order: [each.time(order) for each in dates] for order in orders}
    valid = {order: np.array(times, np.int64) for order, times in readings.items() if None not in times}
    if not valid:
        failures = {order: times.index(None) for order, times in readings.items()}
        if len(set(failures.values())) == 1 and (date_order == "auto" or spellings[0] is None):
            raise _not_a_time(cells, int((codes == failures[orders[0]]).argmax()))
        causes = ", and ".join(f"{where(code)} is no date in the order {order}" for order, code in failures.items())
        raise InputError(f"{causes}. Mend the dates, or choose another --date-order.")
    likely = _likely_readings(valid, dates[0].mark)
    times, *others = likely.values()
    for other in others:
        if (differ := times != other).any():
            options = " or ".join(f"--date-order {order}" for order in likely)
            raise InputError(
                f"{where(int(differ.argmax()))} may have its day or its month first. Say which: {options}."
            )
    return times[codes]


def _likely_readings(readings: dict[str, Ints], mark: str) -> dict[str, Ints]:
    """Leave out the readings that the run of dates rules out."""
    if len(readings) == 1:
        return readings
    steps = {order: np.diff(times) // DAY_SECONDS for order, times in readings.items()}
    longest = {order: int(np.abs(days).max(initial=1)) for order, days in steps.items()}
    # A day taken for a year, or a monthly bar's month taken for a day, leaves holes of a year.
    if min(longest.values()) <= 62:
        readings = {order: times for order, times in readings.items() if longest[order] < 300}
    # Dates with points have the day first wherever they are in use.
    if mark == "." and "dmy" in readings and "ymd" not in readings and longest["dmy"] <= longest.get("mdy", 300):
        return {"dmy": readings["dmy"]}
    return readings
