"""The cells of a bar file, and the limits on its size."""

from dataclasses import dataclass

import pandas as pd

from trader.errors import InputError

MAX_BYTES = 2**30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 500
_SHORTEN = "Split it, or export fewer years or a longer timeframe."


@dataclass(frozen=True)
class Table:
    """One column for each role, indexed by row number."""

    cells: pd.DataFrame
    decimal_mark: str = "."
    in_utc: bool = False


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES >> 20:,} MiB. {_SHORTEN}")


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"it has {rows:,} rows, and the limit is {MAX_ROWS:,}. {_SHORTEN}")
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS}. Remove those of indicators.")
