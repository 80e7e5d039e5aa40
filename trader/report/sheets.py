"""The trades and the equity curve as CSV files, safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd

from trader.files import write_atomically
from trader.trading.results import Results

FORMULA_START = r"^(?:\s*[=+\-@]|[\t\r\n])"


def write_sheets(results: Results, folder: Path) -> None:
    for name, table in (("trades.csv", results.trades), ("equity.csv", results.equity)):
        cells = pd.DataFrame({column: _cells(column, table[column]) for column in table.columns})
        write_atomically(folder / name, cells.to_csv(index=False, lineterminator="\r\n").encode())


def _cells(name: str, column: pd.Series) -> pd.Series:
    if name.endswith("time"):
        return pd.Series(np.datetime_as_string(column.to_numpy(np.int64).astype("datetime64[s]")))
    if pd.api.types.is_string_dtype(column):
        # A spreadsheet would run such a cell as a formula; after an apostrophe it is text.
        return column.mask(column.str.contains(FORMULA_START, na=False), "'" + column)
    return column
