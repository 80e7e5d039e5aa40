"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from trader.errors import InputError
from trader.market.bars import Floats

_MULTIPLES = {"K": "e3", "M": "e6", "B": "e9"}
_CURRENCIES = "$€£¥"


def find_decimal_mark(prices: Iterable[str], separator: str) -> str:
    """A point or a comma. `151,064` could be either, except where semicolons were chosen to make room for commas."""
    unsure, any_point = None, False
    for price in prices:
        if not (number := re.fullmatch(r"\D?([\d.,'\u2019\s]*)([.,])(\d+)([eE][+-]?\d+)?", price)):
            continue
        whole, mark, fraction, _ = number.groups()
        if mark not in whole and (len(fraction) != 3 or not re.fullmatch(r"[1-9]\d{0,2}", whole)):
            return mark
        if mark in whole and len(fraction) == 3:
            return "," if mark == "." else "."
        any_point |= mark == "."
        unsure = price
    if unsure is None or any_point:
        return "."
    if separator == ";":
        return ","
    raise InputError(
        f"the comma in prices such as {unsure} may mark decimals or thousands. "
        "Say which mark is the decimal one: --decimal comma or --decimal point."
    )


def parse_numbers(cells: pd.Series, decimal_mark: str) -> Floats:
    """A column's values, with NaN for an empty cell. Its index holds row numbers, and its name its role."""
    if cells.dtype == np.float32:  # Widened as it stands, 1.1 would become 1.10000002.
        cells = cells.astype("str")
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(np.float64, copy=True, na_value=np.nan)
    written = cells.astype("str").fillna("")
    text = written if written.str.isascii().all() else written.str.normalize("NFKC")
    text = text.str.strip(" \t" + _CURRENCIES).str.upper().replace("-", "")
    group = "[ '\u2019" + ("." if decimal_mark == "," else ",") + "]"
    number = rf"[+-]?((\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(E[+-]?\d+|[KMB])?"
    if (wrong := ~text.str.fullmatch(f"({number})?")).any():
        row = wrong.idxmax()
        raise InputError(
            f"row {row}: the {cells.name} {written[wrong].iloc[0][:40]!r} is not a number. Mend or delete that row."
        )
    text = text.str.replace(group, "", regex=True).str.replace(",", ".")
    for letter, exponent in _MULTIPLES.items():
        text = text.str.replace(letter, exponent)
    return np.array(text.replace("", "nan").astype("float64[pyarrow]").to_numpy(na_value=np.nan), np.float64)
