"""The one reader of bar files. docs/data.md lists what it takes."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from trader.errors import InputError
from trader.market import spacing
from trader.market.bars import DAY_SECONDS, Bars, Ints, Timeframe, iso_time
from trader.market.clock import USUAL_ZONE, ServerClock, Zone
from trader.market.resample import resample
from trader.settings import Settings, any_case

_log = logging.getLogger(__name__)
_CURRENCY = "(USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|HUF|CZK|TRY|ZAR|MXN|SGD|HKD|CNH|XAU|XAG|XPT|XPD|BTC|ETH)"
_TIMEFRAME = "|".join(sorted(Timeframe, key=len, reverse=True))


class DataSettings(Settings):
    """How bar files are read."""

    date_order: Annotated[Literal["auto", "dmy", "mdy", "ymd"], any_case] = "auto"
    """How to read a date such as 01/02/2024: dmy, mdy or ymd; auto stops if the file leaves it open."""
    decimal: Annotated[Literal["auto", "point", "comma"], any_case] = "auto"
    """The decimal mark, point or comma; auto stops if the file leaves it open."""
    zone: Zone | None = None
    """The time zone of the file's times, such as UTC; unset, they are the server's unless the file names a zone."""
    duplicates: Annotated[Literal["refuse", "first", "last"], any_case] = "refuse"
    """Which to keep of rows that give different bars for one time: first, last, or refuse the file."""
    timeframe: Timeframe | None = None
    """Join the file's bars into this timeframe, such as H1."""


@dataclass(frozen=True)
class BarFile:
    """All of a file's bars, with their times as written."""

    bars: Bars
    utc_time: Ints | None
    """Each bar's time in UTC, if the file or the settings give a zone."""
    columns: tuple[str, ...]
    duplicates: int
    coarser: Ints
    """The positions of bars of a longer timeframe."""
    filler: Ints
    """The positions of bars with no movement and no volume, which some vendors write while the market is closed."""
    notes: tuple[str, ...]
    """What was mended or is left out."""

    def tradable(self, server_zone: str = USUAL_ZONE) -> Bars:
        """The real bars of the file's own timeframe, on the server's clock."""
        bars, kept = self.bars, np.ones(len(self.bars), bool)
        kept[self.coarser] = kept[self.filler] = False
        # Daily bars that are written as dates name a trading day, not a moment.
        dated = bars.timeframe.seconds >= DAY_SECONDS and np.median(bars.time % DAY_SECONDS) == 0
        if self.utc_time is not None and not dated:
            bars = replace(bars, time=ServerClock(server_zone).from_utc_array(self.utc_time))
        # A clock that goes back in autumn repeats an hour, which only markets that open on Sundays have.
        kept[1:] &= bars.time[1:] > np.maximum.accumulate(bars.time)[:-1]
        return bars if kept.all() else bars[kept]


def read_bars(
    path: Path,
    settings: DataSettings | None = None,
    *,
    server_zone: str = USUAL_ZONE,
    timeframe: Timeframe | None = None,
) -> Bars:
    """A file's bars on the server's clock, joined into `timeframe` (else the settings') if they are finer."""
    settings = settings or DataSettings()
    file = read_bar_file(path, settings)
    for note in file.notes:
        _log.warning("%s: %s", path.name, note)
    return to_timeframe(file.tradable(server_zone), timeframe or settings.timeframe, path)


def to_timeframe(bars: Bars, timeframe: Timeframe | None, path: Path) -> Bars:
    if timeframe is None or timeframe is bars.timeframe:
        return bars
    own_seconds = bars.timeframe.seconds
    if own_seconds > timeframe.seconds or min(timeframe.seconds, DAY_SECONDS) % own_seconds:
        raise InputError(
            f"{path} holds {bars.timeframe} bars, from which {timeframe} bars cannot be made. Export {timeframe} or M1."
        )
    if len(astride := bars.time[bars.time % own_seconds != 0]):
        raise InputError(
            f"{path}: the {bars.timeframe} bar of {iso_time(astride[0])} is out of step with the server's clock, so "
            f"it cannot be joined into {timeframe}. State the file's --zone, or export {timeframe} or M1."
        )
    if not len(joined := resample(bars, timeframe)):
        raise InputError(f"{path} does not hold one whole {timeframe} bar. Export a longer range.")
    return joined


def read_bar_file(path: Path, settings: DataSettings) -> BarFile:
    try:
        return _read(path, settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path, settings: DataSettings) -> BarFile:
    # These bring in pandas, which a daemon that reads no file should not wait for.
    from trader.market.bar_rows import count_rows, parse_rows, put_in_order
    from trader.market.table_file import read_table

    notes: list[str] = []
    table = read_table(path, {"point": ".", "comma": ","}.get(settings.decimal))
    columns = tuple(table.cells.columns)
    rows = parse_rows(table, settings.date_order, notes)
    del table
    rows, duplicates = put_in_order(rows, settings.duplicates, notes)
    timeframe = spacing.find_timeframe(rows.moment) or _timeframe_from_name(path, rows.moment)
    bars = Bars(timeframe, rows.time, *rows.values)

    coarser = np.flatnonzero(spacing.coarser_bars(rows.moment, timeframe))
    has_volume = np.count_nonzero(bars.tick_volume) > len(bars) / 2
    filler = np.flatnonzero((bars.high == bars.low) & (bars.tick_volume == 0) & has_volume)
    for positions, note in (
        (coarser, f"Not traded, for being longer than {timeframe} bars"),
        (filler, "Not traded, for having no movement and no volume"),
        (spacing.overlapping_bars(rows.moment, timeframe), f"Opening before the last {timeframe} bar has closed"),
    ):
        if len(positions):
            notes.append(f"{note}: {count_rows(rows.number[positions])}.")
    if "_ASK_" in path.name.upper():
        notes.append("Its name says ask prices, which are taken as bids. Export bid prices.")
    utc_time = rows.utc_time if settings.zone is None else ServerClock(settings.zone).to_utc_array(rows.time)
    return BarFile(bars, utc_time, columns, duplicates, coarser, filler, tuple(notes))


def _timeframe_from_name(path: Path, times: Ints) -> Timeframe:
    """For a file with too few bars to tell by."""
    named = re.search(rf"(?<![A-Z0-9])({_TIMEFRAME})(?![A-Z0-9])", path.name.upper())
    if named and len(times) <= 3:
        return Timeframe(named[1])
    if len(times) == 1:
        raise InputError("one bar does not show its timeframe. Name the file like EURUSD_H1.csv.")
    raise InputError(
        f"its bars are about {np.median(np.diff(times)) / 60:g} minutes apart, which is no MetaTrader timeframe. "
        f"Export one of {', '.join(Timeframe)}."
    )


def symbol_from_name(path: Path) -> str | None:
    """The symbol in a name such as `EURUSD_H1.csv`, `US500Daily.csv` or `EUR_USD Historical Data.csv`."""
    name = re.sub(r"(\.(csv|tsv|txt|parquet|gz|zip))+$", "", path.name, flags=re.IGNORECASE)
    # The terminal's export keeps the broker's own spelling, as in EURUSD.r_H1_202401020000_202412312300.csv.
    exported = re.match(rf"([A-Z][A-Z0-9]{{2,}}[a-z.#!+-]*)_({_TIMEFRAME}|Daily|Weekly|Monthly)(_|$)", name)
    pair = re.search(rf"(?<![A-Z]){_CURRENCY}[-_ ]?{_CURRENCY}(T(?![A-Z]))?", name.upper())
    if pair and not (exported and exported[1].startswith("".join(pair.groups("")))):
        return "".join(pair.groups(""))
    if exported:
        return exported[1]
    if match := re.match(rf"(\w{{3,}}?)[-_ ,]?({_TIMEFRAME}|DAILY|WEEKLY|MONTHLY)(?![A-Z0-9])", name.upper()):
        return None if "_" in match[1] or match[1] in ("BARS", "DATA", "HISTORY", "PRICES") else match[1]
    return name if re.fullmatch(r"[A-Z][A-Z0-9]{2,}", name) else None
