"""What `trader data inspect` says about a bar file."""

from pathlib import Path
from typing import Any

import numpy as np

from trader.market.bar_file import DataSettings, read_bar_file, symbol_from_name, to_timeframe
from trader.market.bars import Bars, Ints, iso_time
from trader.market.profile import price_digits
from trader.market.spacing import gaps

_LISTED_GAPS = 5


def inspect_bar_file(path: Path, settings: DataSettings, server_zone: str) -> dict[str, Any]:
    """Ready for JSON. Times are as written, unless the bars are joined. `traded` is what other commands get."""
    file = read_bar_file(path, settings)
    traded = to_timeframe(file.tradable(server_zone), settings.timeframe, path)
    bars = file.bars if traded.timeframe is file.bars.timeframe else traded
    after_gaps = gaps(file.bars.time, file.bars.timeframe)
    after_gaps = after_gaps[~np.isin(after_gaps - 1, file.coarser)]
    return {
        "symbol": symbol_from_name(path),
        **_extent(bars),
        "last_close": bars.close.item(-1),
        "digits": price_digits(bars.close),
        "columns": list(file.columns),
        "gaps": len(after_gaps),
        "longest_gaps": _longest_gaps(file.bars, after_gaps),
        "duplicates": file.duplicates,
        "coarser_bars": len(file.coarser),
        "filler_bars": len(file.filler),
        "zero_spreads": int((bars.spread_points == 0).sum()),
        "median_spread_points": float(np.median(bars.spread_points)),
        "zero_volumes": int((bars.tick_volume == 0).sum()),
        "zone_known": file.utc_time is not None,
        "traded": _extent(traded),
        "notes": list(file.notes),
    }


def _extent(bars: Bars) -> dict[str, Any]:
    first, last = (iso_time(bars.time.item(at)) for at in (0, -1))
    return {"bars": len(bars), "timeframe": bars.timeframe.value, "first": first, "last": last}


def _longest_gaps(bars: Bars, after_gaps: Ints) -> list[dict[str, Any]]:
    starts, ends = bars.time[after_gaps - 1] + bars.timeframe.seconds, bars.time[after_gaps]
    longest = np.argsort(starts - ends, kind="stable")[:_LISTED_GAPS]
    return [{"from": iso_time(starts[at]), "to": iso_time(ends[at])} for at in longest]
