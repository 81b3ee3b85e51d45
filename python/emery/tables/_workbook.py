"""Reads the sheet of an xlsx workbook that holds the table."""

import contextlib
import io
import math
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from emery._lazy import import_optional
from emery.tables import _limits
from emery.tables._names import listing


def read_sheet(data: bytes, name: str | None, report: Callable[[str], None]) -> pd.DataFrame:
    """Every row as objects: strings without spaces around them, and NaN for what is empty."""
    openpyxl = import_optional("openpyxl", "reading xlsx")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        options = {"read_only": True, "data_only": True, "keep_links": False}
        with contextlib.closing(openpyxl.load_workbook(io.BytesIO(data), **options)) as workbook:
            return _read_cells(_choose_sheet(workbook.worksheets, name), report)
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"it is a zip archive, but no sound xlsx workbook ({error})") from None


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    if not sheets:
        raise ValueError("it has no sheet of cells")
    if name is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == name.strip().casefold():
                return sheet
        raise ValueError(f"it has no sheet {name!r}, only {_titles(sheets)}")
    shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tables = list(filter(_holds_a_table, shown))
    if len(tables) > 1:
        raise ValueError(f"it has the sheets {_titles(tables)}; choose one with --sheet")
    return (tables or shown or sheets)[0]


def _titles(sheets: list[Any]) -> str:
    return listing([sheet.title for sheet in sheets])


def _holds_a_table(sheet: Any) -> bool:
    """One column or one row is a note rather than a table."""
    if sheet.max_row is not None:
        return bool(min(sheet.max_row, sheet.max_column) > 1)
    width = 0  # The file need not state its extent.
    for place, row in enumerate(sheet.values):
        if (width := max(width, len(row))) > 1 and place > 0:
            return True
    return False


def _read_cells(sheet: Any, report: Callable[[str], None]) -> pd.DataFrame:
    _limits.check_shape(sheet.max_row or 0, sheet.max_column or 0)
    sheet.reset_dimensions()  # Some programs state too small an extent.
    rows: list[list[Any]] = []
    width = first_error = 0
    for cells in sheet.rows:
        rows.append(row := list(map(_value, cells)))
        if None in row:
            first_error = first_error or len(rows)
            row[:] = [math.nan if value is None else value for value in row]
        while row and cells[len(row) - 1].value in (None, ""):
            row.pop()  # Cells that are only formatted.
        _limits.check_shape(len(rows), width := max(width, len(row)))
    if first_error:
        report(f"errors such as #DIV/0! count as missing; row {first_error} has the first")
    grid = np.full((len(rows), width), math.nan, object)
    for target, row in zip(grid, rows, strict=True):
        target[: len(row)] = row
    return pd.DataFrame(grid, dtype=object)


def _value(cell: Any) -> Any:
    """None for an error."""
    value = cell.value
    if type(value) is float:
        return int(value) if value.is_integer() else value
    if type(value) is str:
        return None if cell.data_type == "e" else value.strip() or math.nan
    return math.nan if value is None else value
