"""From text to a table: the separator, the header and the decimal mark, and rows that do not fit them."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from trader.errors import InputError
from trader.market import columns as names
from trader.market.columns import PRICES, TEXT_ROLES, Columns
from trader.market.numbers import find_decimal_mark
from trader.market.table import Table, check_shape

MAX_TITLE_ROWS = 100

_HEAD_BYTES = 2**16
_SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", _SPACES)
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251"]


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    columns: Columns
    skipped_rows: int


def _as_utf8(content: bytes) -> bytes:
    """With a line feed for every kind of line end, so that rows are numbered as an editor numbers them."""
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None or b"\0" in (content := content if text.encoding == "ascii" else str(text).encode()):
        raise InputError("it is not text, or is damaged. Export the bars as CSV or Parquet.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def text_table(content: bytes, decimal_mark: str | None) -> Table:
    content = _as_utf8(content)
    if not content or content.isspace():
        raise InputError("it is empty. Export the bars again.")
    if re.match(rb'("[^"\n]{20,}"\n){2}', content):  # A spreadsheet that took each row for one cell
        content = content.replace(b'"', b"")
    lines = content[:_HEAD_BYTES].split(b"\n")[: -1 if len(content) > _HEAD_BYTES else None]
    layout = _find_layout([line.decode() for line in lines[: MAX_TITLE_ROWS + 1]])
    sample = [_split(line.decode(), layout.separator) for line in lines[layout.skipped_rows :]]
    layout, width = _fit_to_rows(layout, sample)
    _check_last_line(content, layout)
    prices = [row[layout.columns[role]] for row in sample if len(row) >= width for role in PRICES]
    decimal_mark = decimal_mark or find_decimal_mark(prices, layout.separator)

    start = sum(len(line) + 1 for line in lines[: layout.skipped_rows])
    rows = content.count(b"\n", start) + (not content.endswith(b"\n"))
    room = max(width, *map(len, sample)) + 1
    check_shape(rows, room - 1)
    if rows * room > max(len(content), 10**6):
        raise InputError("nearly all of its rows are empty. Remove them.")
    cells = _parse_regular(content, start, layout, width, decimal_mark)
    if cells is None:
        cells = _parse_irregular(content, start, layout, room, decimal_mark)
        if len(cells) < rows:
            raise InputError("a quotation mark opens a cell that runs over several rows. Remove it.")
        _check_widths(cells, content, layout, width)
    in_utc = bool(layout.header) and any(
        names.names_utc(layout.header[layout.columns[role]]) for role in ("date", "clock") if role in layout.columns
    )
    return Table(
        pd.DataFrame({role: cells[at] for role, at in layout.columns.items()}, copy=False), decimal_mark, in_utc
    )


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == _SPACES else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _find_layout(lines: list[str]) -> _Layout:
    """The first row that is a header or a bar settles the separator; the rows above it are titles."""
    nearest_header: list[str] = []
    for row, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = _split(line, separator)
            roles = set(map(names.role_of, cells)) - {None}
            if roles.issuperset(PRICES):
                if separator == _SPACES and re.search(r"[,;|]\w", line):
                    raise InputError(f"the header in row {row + 1} mixes spaces with another separator. Use one.")
                return _Layout(separator, cells, names.named_columns(cells), row + 1)
            if len(roles) >= 2 and len(cells) >= 4 and separator != _SPACES:
                nearest_header = cells
            if columns := names.unnamed_columns(cells):
                if nearest_header:
                    names.named_columns(nearest_header)
                return _Layout(separator, [], columns, row)
    if nearest_header:
        names.named_columns(nearest_header)
    raise InputError(
        f"there are no bars in its first {MAX_TITLE_ROWS} rows, which begin {''.join(lines[:1])[:60]!r}. "
        "Bars need a time and open, high, low and close prices, in that order or under those names."
    )


def _fit_to_rows(layout: _Layout, sample: list[list[str]]) -> tuple[_Layout, int]:
    """The layout, corrected where the rows hold more than their header names, and a row's number of cells."""
    bars = [row for row in sample if sum(any(map(str.isdigit, cell)) for cell in row[:20]) > 1]
    if not bars:
        raise InputError("it has a header but no bars with the header's separator. Export the bars again.")
    width = Counter(map(len, bars)).most_common(1)[0][0]
    bar = next(row for row in bars if len(row) == width)
    header, after_date = layout.header, layout.columns["date"] + 1
    if header and width > max(len(header), after_date) and names.is_clock(bar[after_date]):
        header = [*header[: after_date - 1], f"date ({header[after_date - 1]})", "time", *header[after_date:]]
        layout = _Layout(layout.separator, header, names.named_columns(header), layout.skipped_rows)
    if header and any(bar[len(header) + 1 :]):  # Forex Strategy Builder leaves one last column unnamed.
        raise _too_many_cells(layout.skipped_rows + sample.index(bar) + 1)
    return layout, max(width, len(header), max(layout.columns.values()) + 1)


def _check_widths(cells: pd.DataFrame, content: bytes, layout: _Layout, width: int) -> None:
    """A cell too many or too few moves the others into the wrong columns."""
    if (too_wide := cells.iloc[:, width:].notna().any(axis=1)).any():
        raise _too_many_cells(too_wide.idxmax())
    if not (open_ended := cells[width - 1].isna()).any() or open_ended.all():
        return
    # pandas pads a short row, so only its line tells it from one whose last cell is empty.
    suspects = cells.loc[open_ended, list(layout.columns.values())]
    suspects = suspects[suspects.isna().any(axis=1) & suspects[layout.columns["open"]].notna()]
    line_ends = np.concatenate([[-1], np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")), [len(content)]])
    for row in suspects.index[:1000]:
        found = _split(content[line_ends[row - 1] + 1 : line_ends[row]].decode(), layout.separator)
        if len(found) < width and any(map(names.is_date, found[:2])):
            raise InputError(f"row {row} has fewer cells than the others. Mend or delete that row.")


def _too_many_cells(row: object) -> InputError:
    return InputError(f"row {row} has more cells than there are columns. Quote any number that holds the separator.")


def _check_last_line(content: bytes, layout: _Layout) -> None:
    lines = content[-_HEAD_BYTES:].decode(errors="ignore").rstrip("\n").split("\n")[-20:]
    *earlier, last = (_split(line, layout.separator) for line in lines)
    earlier = [row for row in earlier if any(map(names.is_date, row))]
    if not earlier or not (lines[-1].lstrip('" ')[:1].isdigit() or any(map(names.is_date, last[:2]))):
        return
    cut_off = len(last) < min(map(len, earlier))
    if not cut_off and not content.endswith(b"\n"):
        # A cut within the last cell shows only if it leaves nothing, or a price with too few decimals.
        is_price = len(last) - 1 in (layout.columns[role] for role in PRICES)
        *usual, decimals = (len(row[-1].replace(",", ".").partition(".")[2]) for row in [*earlier, last])
        too_short = is_price and len(usual) > 10 and decimals < min(usual) == max(usual)
        cut_off = too_short or (not last[-1] and all(row[-1] for row in earlier))
    if cut_off:
        row = content.rstrip(b"\n").count(b"\n") + 1
        raise InputError(f"the last line, row {row}, is cut off: {lines[-1][:80]!r}. Delete it, or export again.")


def _parse_regular(content: bytes, start: int, layout: _Layout, width: int, decimal_mark: str) -> pd.DataFrame | None:
    """The fast way, for rows of one width that hold plain numbers; None for any other file."""
    if b'"' in content:
        return None
    types = {str(at): "large_string" if role in TEXT_ROLES else "float64" for role, at in layout.columns.items()}
    conversion = pyarrow.csv.ConvertOptions(
        column_types=types, include_columns=list(types), decimal_point=decimal_mark, strings_can_be_null=True
    )
    try:
        cells: pd.DataFrame = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content)[start:],
            pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(width)]),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            conversion,
        ).to_pandas(split_blocks=True, self_destruct=True)
    except pyarrow.ArrowInvalid:
        return None
    cells.index += layout.skipped_rows + 1
    return cells.rename(columns=int)


def _parse_irregular(content: bytes, start: int, layout: _Layout, width: int, decimal_mark: str) -> pd.DataFrame:
    """Columns of plain numbers come back as numbers, and all others as they are written."""
    source = io.BytesIO(content)
    types = {at: "str" for role, at in layout.columns.items() if role in TEXT_ROLES}
    while True:
        source.seek(start)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                cells = pd.read_csv(
                    source,
                    sep=r"\s+" if layout.separator == _SPACES else layout.separator,
                    names=range(width),
                    dtype=types,
                    decimal=decimal_mark,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except pd.errors.ParserError as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise _too_many_cells(int(line[1]) + layout.skipped_rows) from None
            opened = re.search(r"starting at row (\d+)", str(error))
            where = f"in row {int(opened[1]) + layout.skipped_rows + 1}" if opened else f"({error})"
            raise InputError(f"a quotation mark {where} is never closed. Mend or delete that row.") from None
        # A column with some text in it comes back as a mixture, so it is read again as it is written.
        mixed = [at for at in layout.columns.values() if at not in types and cells[at].dtype.kind not in "fiu"]
        if not mixed:
            cells.index += layout.skipped_rows + 1
            return cells
        types |= dict.fromkeys(mixed, "str")
