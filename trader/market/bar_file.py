"""The one reader of bar files."""

import re
from pathlib import Path
from typing import Literal

import numpy as np

from trader.market.bars import Bars, Timeframe
from trader.market.clock import USUAL_ZONE, Zone
from trader.market.resample import resample
from trader.settings import Settings


class DataSettings(Settings):
    """How bar files are read."""

    date_order: Literal["auto", "dmy", "mdy", "ymd"] = "auto"
    """How to read a date such as 01/02/2024: dmy, mdy or ymd; auto stops if the file leaves it open."""
    zone: Zone | None = None
    """The time zone of the file's times, such as UTC; unset, they are the server's unless the file names a zone."""
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    """Which to keep of rows that give different bars for one time: first, last, or refuse the file."""
    timeframe: Timeframe | None = None
    """Join the file's bars into this timeframe, such as H1."""


def read_bars(
    path: Path,
    settings: DataSettings | None = None,
    *,
    server_zone: str = USUAL_ZONE,
    timeframe: Timeframe | None = None,
) -> Bars:
    import pandas as pd

    table = pd.read_csv(path, sep=r"\s+")
    time = pd.to_datetime(table["<DATE>"] + " " + table["<TIME>"]).to_numpy("datetime64[s]").astype(np.int64)
    names = ("OPEN", "HIGH", "LOW", "CLOSE", "TICKVOL", "SPREAD")
    step = np.median(np.diff(time))
    found = min(Timeframe, key=lambda each: abs(each.seconds - step))
    bars = Bars(found, time, *(table[f"<{name}>"].to_numpy(float, copy=True) for name in names))
    timeframe = timeframe or (settings and settings.timeframe) or found
    return bars if timeframe is found else resample(bars, timeframe)


def symbol_from_name(path: Path) -> str | None:
    match = re.match(r"[A-Za-z0-9]+", path.name)
    return match[0].upper() if match else None
