"""Opens a table's file, whatever its format."""

import gzip
import io
import math
import os
import zipfile
import zlib
from collections.abc import Callable

import pandas as pd

from emery._lazy import import_optional
from emery._messages import tell
from emery.tables import _limits
from emery.tables._delimited import read_delimited
from emery.tables._layout import find_table
from emery.tables._names import listing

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
            grid = _read_sheet(data, sheet)
            if len(errors := grid.index[grid.isna().any(axis=1)]):
                remark(
                    f"errors such as #DIV/0! count as missing; row {errors[0] + 1} has the first"
                )
            table = find_table(grid.apply(_trim), None, header, remark)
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


def _read_sheet(data: bytes, sheet: str | None) -> pd.DataFrame:
    import_optional("openpyxl", "reading xlsx")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        with pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as workbook:
            chosen = _choose_sheet(workbook, sheet)
            _limits.check_shape(*_extent(workbook, chosen))
            return pd.read_excel(workbook, chosen, header=None, dtype=object, na_filter=False)
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"it is a zip archive, but no sound xlsx workbook ({error})") from None


def _trim(cells: pd.Series) -> pd.Series:
    trimmed = [(cell.strip() or math.nan) if isinstance(cell, str) else cell for cell in cells]
    return pd.Series(trimmed, cells.index, dtype=object)


def _choose_sheet(workbook: pd.ExcelFile, sheet: str | None) -> str:
    names: list[str] = workbook.sheet_names
    if sheet is not None:
        for name in names:
            if name.strip().casefold() == sheet.strip().casefold():
                return name
        raise ValueError(f"it has no sheet {sheet!r}, only {listing(names)}")
    shown = [name for name in names if workbook.book[name].sheet_state == "visible"]
    # One column or one row is a note rather than a table.
    tables = [name for name in shown if min(_extent(workbook, name)) > 1]
    if len(tables) > 1:
        raise ValueError(f"it has the sheets {listing(tables)}; choose one with --sheet")
    return (tables or shown or names)[0]


def _extent(workbook: pd.ExcelFile, name: str) -> tuple[int, int]:
    sheet = workbook.book[name]
    if sheet.max_row is None:  # The file need not state it.
        widths = [len(row) for row in sheet.values]
        return len(widths), max(widths, default=0)
    return sheet.max_row, sheet.max_column
