"""From a file on disk to a table of cells: text or Parquet, plain or packed."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO

import pyarrow
import pyarrow.parquet

from trader.errors import InputError
from trader.market import columns as names
from trader.market.table import Table, check_shape, check_size
from trader.market.text_table import text_table


def read_table(path: Path, decimal_mark: str | None) -> Table:
    content = _unpack(path)
    return _parquet_table(content) if content.startswith(b"PAR1") else text_table(content, decimal_mark)


def _unpack(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            signature = file.peek(4)
            if signature.startswith(b"\x1f\x8b"):
                return _read_within_limit(gzip.open(file))  # type: ignore[arg-type]
            if signature.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(file)
                return _read_within_limit(archive.open(_only_member(archive)))
            return file.read() if path.is_file() else _read_within_limit(file)  # A file's size is already checked.
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive is damaged, cut off or locked ({error}). Pack or download it again.") from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}. Give the path of a bar file.") from None


def _read_within_limit(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**20):
        content.write(chunk)
        check_size(content.tell())
    return content.getvalue()


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if "xl/workbook.xml" in archive.namelist() or "content.xml" in archive.namelist():
        raise InputError("it is a spreadsheet's workbook. Save the sheet as CSV.")
    files = [each for each in archive.infolist() if not each.is_dir() and not Path(each.filename).name.startswith(".")]
    # HistData packs a report beside its bars.
    tables = [each for each in files if each.filename.lower().endswith((".csv", ".tsv", ".parquet"))] or files
    if len(tables) != 1:
        raise InputError(f"the archive holds {len(tables)} files. Unpack the one with the bars.")
    check_size(tables[0].file_size)
    return tables[0]


def _parquet_table(content: bytes) -> Table:
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        header = file.schema_arrow.names
        check_shape(file.metadata.num_rows, len(header))
        # pandas stores an index that has no name under this one.
        columns = names.named_columns(["time" if name == "__index_level_0__" else name for name in header])
        table = file.read([header[at] for at in columns.values()]).replace_schema_metadata()
        cells = table.rename_columns(list(columns)).to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged or cut off ({error}). Write it again.") from None
    cells.index += 1
    return Table(cells, in_utc=names.names_utc(header[columns["date"]]))
