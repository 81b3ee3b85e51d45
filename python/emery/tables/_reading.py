"""Opens a table's file, whatever its format."""

import gzip
import io
import os
import zlib
from collections.abc import Callable

import pandas as pd

from emery._lazy import import_optional
from emery._messages import tell
from emery.tables import _limits
from emery.tables._delimited import read_delimited
from emery.tables._layout import find_table
from emery.tables._workbook import read_sheet

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    lone_column: str | None = None,
    report: Callable[[str], None] = tell,
) -> pd.DataFrame:
    """Read CSV or TSV (also gzipped), Parquet or xlsx. The content tells which it is.

    Cells are as the file has them, less the spaces around them, and NaN where empty: `infer_schema`
    gives them types. The index holds the row numbers that a spreadsheet would show.

    Args:
        header: Whether a row names the columns; by default the first rows tell. Without one, the
            names are column1, column2 and so on.
        separator: One character, or "tab". By default a tab, semicolon, comma or bar is found.
        encoding: Of a text file.
        sheet: Of a workbook; needed if several have data.
        lone_column: A name that, alone on the first line, heads the only column: it is no title.
        report: Gets a line about rows that are left out or filled up.
    """
    name = os.fspath(path)

    def remark(line: str) -> None:
        report(f"'{name}': {line}")

    try:
        data = _read_bytes(name)
        if data.startswith(_OLD_EXCEL):
            raise ValueError("it is an xls or password-protected workbook; save it as xlsx or CSV")
        if data.startswith(_PARQUET):
            table = _read_parquet(data)
        elif data.startswith(_ZIP):
            table = find_table(read_sheet(data, sheet, remark), None, header, remark)
        else:
            grid, widths, separator = read_delimited(data, separator, encoding, lone_column)
            table = find_table(grid, widths, header, remark)
            table.attrs["separator"] = separator
        if table.empty:
            raise ValueError("it has no rows of data")
    except ValueError as error:
        raise ValueError(f"cannot read '{name}': {error}") from None
    return table


def _read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        _limits.check_bytes(os.fstat(file.fileno()).st_size)
        source = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        data = io.BytesIO()
        try:
            while block := source.read(2**22):
                _limits.check_bytes(data.tell() + len(block))
                data.write(block)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"its gzip stream is damaged ({error})") from None
    return data.getvalue()


def _read_parquet(data: bytes) -> pd.DataFrame:
    parquet = import_optional("pyarrow.parquet", "reading Parquet", "pyarrow")
    metadata = parquet.read_metadata(io.BytesIO(data))
    _limits.check_shape(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    _limits.check_bytes(sum(group.total_byte_size for group in groups))
    table = pd.read_parquet(io.BytesIO(data))
    named_levels = [name for name in table.index.names if name not in (None, *table.columns)]
    table = table.reset_index(named_levels).rename(columns=lambda name: str(name).strip())
    table.attrs = {}
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))
