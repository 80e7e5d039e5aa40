"""From a table's cells to checked bars in order of time, with a note for everything that was mended or left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trader.errors import InputError
from trader.market.bars import Floats, Ints, iso_time
from trader.market.columns import PRICES, plain_name, role_of
from trader.market.numbers import parse_numbers
from trader.market.profile import price_digits
from trader.market.table import Table
from trader.market.timestamps import parse_times

_MEND = "Mend or delete that row."
_LARGEST_JUMP = 50
_TOTALS = r"(?i)\b(?:totals?|sum|summe|average|mean|count|min|max)\b"


@dataclass(frozen=True)
class Rows:
    """`values` holds the open, high, low, close, volume and spread."""

    number: Ints
    time: Ints
    utc_time: Ints | None
    values: list[Floats]

    def __getitem__(self, kept: slice | Ints | NDArray[np.bool_]) -> Rows:
        utc_time = None if self.utc_time is None else self.utc_time[kept]
        return Rows(self.number[kept], self.time[kept], utc_time, [column[kept] for column in self.values])

    @property
    def moment(self) -> Ints:
        """Times that run on through a clock change, where the file allows it."""
        return self.time if self.utc_time is None else self.utc_time


def count_rows(numbers: Ints | pd.Index) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} rows, from row {min(numbers)}"


def parse_rows(table: Table, date_order: str, notes: list[str]) -> Rows:
    cells = _without_labels(table.cells, notes)
    if "symbol" in cells:
        _check_one_symbol(cells["symbol"])
    times = parse_times(cells["date"], cells.get("clock"), date_order)
    numbers = cells.index.to_numpy()
    prices = [parse_numbers(cells[role], table.decimal_mark) for role in PRICES]
    amounts = [_amounts(cells, role, table.decimal_mark, notes) for role in ("volume", "spread")]
    if "ask_close" in cells and "spread" not in cells:
        width = np.nan_to_num(parse_numbers(cells["ask_close"], table.decimal_mark) - prices[3], posinf=0)
        amounts[1] = np.round(width.clip(0) * 10 ** price_digits(prices[3]))
    elif (amounts[1] != amounts[1].round()).any() and np.median(amounts[1]) < 3:
        notes.append("The spread column is not in points, so it is not used. Write 0.00008 or 0.8 pips as 8.")
        amounts[1] = np.zeros(len(cells))
    utc_time = times.written if times.utc is None and table.in_utc else times.utc
    rows = Rows(numbers, times.written, utc_time, prices + amounts)
    if (priceless := np.logical_and.reduce([np.isnan(price) for price in prices])).any():
        if priceless.all():
            raise InputError("none of its rows has prices. Export the bars again.")
        notes.append(f"Left out for having no prices: {count_rows(numbers[priceless])}.")
        rows = rows[~priceless]
    _check_prices(rows, notes)
    return rows


def _check_one_symbol(cells: pd.Series) -> None:
    symbols = cells.dropna().drop_duplicates().astype("str")
    for row, symbol in symbols.items():
        if plain_name(symbol) != plain_name(first := symbols.iloc[0]):
            raise InputError(
                f"row {row} is of {symbol!r}, but row {symbols.index[0]} is of {first!r}. "
                "Give each symbol its own file."
            )


def _without_labels(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out empty rows, and those that hold units, a repeated header, a footer or totals."""
    dates = cells["date"]
    if dates.dtype == "str":
        undated = cells[~dates.str.match(" *[0-9]", na=False)]  # With \s, pandas would match in Python.
        text = undated.astype("str").fillna("")
        priced = np.logical_or.reduce([text[role].str.contains(r"^\W*\d").to_numpy() for role in PRICES])
        totals = (text.get("symbol", "") + " " + text["date"]).str.contains(_TOTALS).to_numpy()
        labels = text[~priced | totals]
        for role in PRICES:
            for row, name in labels[role].drop_duplicates().items():
                if (found := role_of(name)) in PRICES and found != role and name.lower() != "price":
                    raise InputError(f"row {row} is a header with its columns in another order. Split the file there.")
        if len(worded := labels.index[labels.apply(lambda column: column.str.strip() != "").any(axis=1)]):
            notes.append(f"Left out for not being a bar: {count_rows(worded)}.")
        cells = cells.drop(labels.index) if len(labels) else cells
    if cells.empty:
        raise InputError("it has no bars. Export them again.")
    return cells


def _amounts(cells: pd.DataFrame, role: str, decimal_mark: str, notes: list[str]) -> Floats:
    """The volume or the spread, which is 0 where the file has none."""
    if role not in cells:
        return np.zeros(len(cells))
    values = parse_numbers(cells[role], decimal_mark)
    if (wrong := (values < 0) | np.isinf(values)).any():
        raise InputError(f"row {cells.index[int(wrong.argmax())]}: the {role} is {values[wrong.argmax()]:g}. {_MEND}")
    if len(empty := cells.index[np.isnan(values) & cells["close"].notna().to_numpy()]):
        notes.append(f"The {role} is empty, and is taken as 0: {count_rows(empty)}.")
    return np.nan_to_num(values, copy=False)


def _check_prices(rows: Rows, notes: list[str]) -> None:
    """Refuse impossible bars. Widen, in place, a range that only just misses its open or close, as vendors' do."""
    opens, highs, lows, closes = rows.values[:4]

    def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            at = wrong.argmax()
            prices = ", ".join(f"{role} {column[at]:.10g}" for role, column in zip(PRICES, rows.values, strict=False))
            raise InputError(f"row {rows.number[at]}: {cause} ({prices}). {_MEND}")

    for role, column in zip(PRICES, rows.values, strict=False):
        refuse(np.isnan(column), f"the {role} is missing")
        refuse((column <= 0) | (column > 1e12), f"the {role} is not a possible price")
    refuse(highs < lows, "the high is below the low")
    refuse(highs > _LARGEST_JUMP * lows, "the high is far above the low, as if a decimal mark were lost")
    tops, bottoms = np.maximum(opens, closes), np.minimum(opens, closes)
    if (outside := (tops > highs) | (bottoms < lows)).any():
        excess = np.maximum(tops - highs, lows - bottoms) / lows
        refuse(excess > 3 * np.mean((highs - lows) / lows), "the open or close is far outside the bar's range")
        if outside.sum() > max(1, len(outside) / 3):
            refuse(
                outside, "here and in many more rows the open or close is outside the range, as if columns were swapped"
            )
        notes.append(f"The high or low is moved to take in the open and close: {count_rows(rows.number[outside])}.")
        np.maximum(highs, tops, out=highs)
        np.minimum(lows, bottoms, out=lows)


def put_in_order(rows: Rows, duplicates: str, notes: list[str]) -> tuple[Rows, int]:
    """Oldest first with one row for each time, and how many repeats were dropped."""
    steps, repeats = np.diff(rows.moment), 0
    if not (steps > 0).all():
        if (steps < 0).any() and (steps > 0).any():
            against = steps < 0 if np.median(steps) >= 0 else steps > 0
            notes.append(f"Sorted, for being out of order: {count_rows(rows.number[1:][against])}.")
        rows = rows[np.argsort(rows.moment, kind="stable")]
        repeated = np.diff(rows.moment) == 0
        differs = repeated & np.logical_or.reduce([np.diff(column) != 0 for column in rows.values])
        if duplicates == "refuse" and differs.any():
            at = differs.argmax()
            raise InputError(
                f"rows {rows.number[at]} and {rows.number[at + 1]} give different bars for {iso_time(rows.time[at])}. "
                "Say which to keep: --duplicates first or --duplicates last."
            )
        if repeats := int(repeated.sum()):
            dropped = np.append(repeated, False) if duplicates == "last" else np.append(False, repeated)
            notes.append(f"Left out for repeating a time: {count_rows(rows.number[dropped])}.")
            rows = rows[~dropped]
    ratios = rows.values[3][1:] / rows.values[3][:-1]
    if (jumps := (ratios > _LARGEST_JUMP) | (ratios < 1 / _LARGEST_JUMP)).any():
        at = jumps.argmax()
        raise InputError(
            f"the close goes from {rows.values[3][at]:.10g} in row {rows.number[at]} to {rows.values[3][at + 1]:.10g} "
            f"in row {rows.number[at + 1]}, as if a decimal mark were lost or two symbols mixed. Mend the wrong one."
        )
    return rows, repeats
