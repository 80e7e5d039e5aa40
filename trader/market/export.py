"""Writing bars in the layout of the terminal's own export."""

from pathlib import Path

import numpy as np

from trader.files import write_atomically
from trader.market.bars import Bars

_HEADER = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\n"


def write_bars(bars: Bars, path: Path, digits: int = 5) -> None:
    """Replace `path` with `bars`, their prices rounded to `digits` decimals."""
    stamps = np.datetime_as_string(bars.time.astype("datetime64[s]")).tolist()
    columns = (bars.open, bars.high, bars.low, bars.close, bars.tick_volume, bars.spread_points)
    numbers = f"\t%.{digits}f" * 4 + "\t%.0f\t0\t%.0f\n"
    lines = (
        stamp.replace("-", ".").replace("T", "\t") + numbers % row
        for stamp, row in zip(stamps, zip(*(column.tolist() for column in columns), strict=True), strict=True)
    )
    write_atomically(path, (_HEADER + "".join(lines)).encode())
