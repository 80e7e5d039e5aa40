"""Downloads a terminal's history into bar files, each with its symbol's specification."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from trader.broker.client import TerminalClient
from trader.errors import InputError
from trader.market.bar_file import read_bars
from trader.market.bars import Bars, Timeframe, iso_time
from trader.market.export import write_bars
from trader.market.symbols import spec_path, write_spec

MOST_BARS = 5_000_000
OVERLAP_BARS = 10
"""These last bars of a file are downloaded again, to check that it comes from the same feed."""


class Fetched(NamedTuple):
    symbol: str
    path: Path
    bars: Bars
    new_bars: int
    notes: list[str]


def fetch(
    terminal: TerminalClient, symbol: str, timeframe: Timeframe, folder: Path, start_time: int | None = None
) -> Fetched:
    """Add to the symbol's file what it lacks: all later bars, and earlier ones back to `start_time` if it is given."""
    spec = terminal.spec(symbol)
    path = folder / spec_path(folder, symbol).name.replace(".spec.json", f"_{timeframe}.csv")
    held = read_bars(path, timeframe=timeframe) if path.exists() else Bars.empty(timeframe)
    from_time = start_time or 0
    if len(held) and (start_time is None or start_time >= held.time[0]):
        from_time = held.time[-OVERLAP_BARS:].item(0)
    download = terminal.closed_bars(symbol, timeframe, from_time - 1, MOST_BARS)
    if not len(download) and not len(held):
        raise InputError(f"The terminal has no {symbol} {timeframe} bars from then on. Choose an earlier --from.")

    notes, bars = [], download
    if len(download) and terminal.history.is_capped and download.time[0] > from_time:
        notes.append(
            f"The terminal gives no {symbol} bars before {iso_time(download.time.item(0))}. For more, raise "
            '"Max bars in chart" in its Tools > Options > Charts, restart it, and fetch again with --from.'
        )
    if len(held):
        _require_same_feed(held, download, path)
        bars = download.between(None, held.time.item(0)) + held + download.between(held.time.item(-1) + 1, None)
        if len(download) and download.time[0] > held.time[-1]:
            notes.append(f"{path} may lack bars after {iso_time(held.time.item(-1))}: the terminal's history is later.")
    write_spec(folder, spec)
    if len(bars) > len(held):
        write_bars(bars, path, spec.digits)
    return Fetched(symbol, path, bars, len(bars) - len(held), notes)


def _require_same_feed(held: Bars, download: Bars, path: Path) -> None:
    _, ours, theirs = np.intersect1d(held.time, download.time, return_indices=True)
    if len(ours) and np.median(abs(held.close[ours] - download.close[theirs])) > 1e-9:
        raise InputError(f"{path} holds other prices than this terminal's, so it is left alone. Choose another --out.")
