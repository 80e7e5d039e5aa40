"""From a file on disk to a table of cells: one column for each role, indexed by row number."""

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import charset_normalizer
import pandas as pd
import pyarrow
import pyarrow.parquet

from trader.errors import InputError
from trader.market import columns as names
from trader.market.columns import PRICES, TEXT_ROLES, Columns
from trader.market.numbers import find_decimal_mark

MAX_BYTES = 2**30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 500
MAX_TITLE_ROWS = 100

_HEAD_BYTES = 2**16
_SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", _SPACES)
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251"]
_SHORTEN = "Split it, or export fewer years or a longer timeframe."


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    decimal_mark: str = "."
    in_utc: bool = False


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    columns: Columns
    skipped_rows: int


def read_table(path: Path, decimal_mark: str | None) -> Table:
    content = _unpack(path)
    if content.startswith(b"PAR1"):
        return _parquet_table(content)
    content = _as_utf8(content)
    return _text_table(content, decimal_mark)


def _unpack(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            signature = file.peek(4)
            if signature.startswith(b"\x1f\x8b"):
                return _read_within_limit(gzip.open(file))  # type: ignore[arg-type]
            if signature.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(file)
                return _read_within_limit(archive.open(_only_member(archive)))
            return _read_within_limit(file)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive is damaged, cut off or locked ({error}). Pack or download it again.") from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}. Give the path of a bar file.") from None


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES >> 20:,} MiB. {_SHORTEN}")


def _check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"it has {rows:,} rows, and the limit is {MAX_ROWS:,}. {_SHORTEN}")
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS}. Remove those of indicators.")


def _read_within_limit(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**20):
        content.write(chunk)
        _check_size(content.tell())
    return content.getvalue()


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if "xl/workbook.xml" in archive.namelist() or "content.xml" in archive.namelist():
        raise InputError("it is a spreadsheet's workbook. Save the sheet as CSV.")
    files = [each for each in archive.infolist() if not each.is_dir() and not Path(each.filename).name.startswith(".")]
    # HistData packs a report beside its bars.
    tables = [each for each in files if each.filename.lower().endswith((".csv", ".tsv", ".parquet"))] or files
    if len(tables) != 1:
        raise InputError(f"the archive holds {len(tables)} files. Unpack the one with the bars.")
    _check_size(tables[0].file_size)
    return tables[0]


def _parquet_table(content: bytes) -> Table:
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        header = file.schema_arrow.names
        _check_shape(file.metadata.num_rows, len(header))
        # pandas stores an index that has no name under this one.
        columns = names.named_columns(["time" if name == "__index_level_0__" else name for name in header])
        table = file.read([header[at] for at in columns.values()]).replace_schema_metadata()
        cells = table.rename_columns(list(columns)).to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged or cut off ({error}). Write it again.") from None
    cells.index += 1
    return Table(cells, in_utc=names.names_utc(header[columns["date"]]))


def _as_utf8(content: bytes) -> bytes:
    """With a line feed for every kind of line end, so that rows are numbered as an editor numbers them."""
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None or b"\0" in (content := str(text).encode()):
        raise InputError("it is not text, or is damaged. Export the bars as CSV or Parquet.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _text_table(content: bytes, decimal_mark: str | None) -> Table:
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
    _check_shape(rows, room - 1)
    if rows * room > max(len(content), 10**6):
        raise InputError("nearly all of its rows are empty. Remove them.")
    source = io.BytesIO(content)
    source.seek(start)
    cells = _parse(source, layout, room, decimal_mark)
    if len(cells) < rows:
        raise InputError("a quotation mark opens a cell that runs over several rows. Remove it.")
    cells.index += layout.skipped_rows + 1
    if (too_wide := cells.iloc[:, width:].notna().any(axis=1)).any():
        raise _too_many_cells(too_wide.idxmax())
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
        # A line can also stop within its last cell. That shows where the cell is empty, or is a price that is too short.
        is_price = len(last) - 1 in (layout.columns[role] for role in PRICES)
        lengths = {len(re.split("[.,]", row[-1])[-1]) for row in earlier}
        too_short = is_price and len(earlier) > 10 and len(lengths) == 1 and len(last[-1]) < len(earlier[-1][-1]) - 1
        cut_off = too_short or (not last[-1] and all(row[-1] for row in earlier))
    if cut_off:
        row = content.rstrip(b"\n").count(b"\n") + 1
        raise InputError(f"the last line, row {row}, is cut off: {lines[-1][:80]!r}. Delete it, or export again.")


def _parse(source: io.BytesIO, layout: _Layout, width: int, decimal_mark: str) -> pd.DataFrame:
    """Columns of plain numbers come back as numbers, and all others as they are written."""
    start = source.tell()
    # Dates and times of day repeat when they stand apart, and a category's text is then handled once.
    text_type = "category" if "clock" in layout.columns else "str"
    types = {at: text_type for role, at in layout.columns.items() if role in TEXT_ROLES}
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
        spelled = {at: "str" for at in layout.columns.values() if at not in types and cells[at].dtype.kind not in "fiu"}
        if not spelled:
            return cells
        types |= spelled
