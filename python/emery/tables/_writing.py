"""Writes tables in which text stays text when a spreadsheet opens them."""

import gzip
import os
import re
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from emery import _core
from emery._files import replacing
from emery._lazy import import_optional

# What a spreadsheet would run. A signed number or a lone sign is harmless.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![-+]*$|[\d.,]+(?:[eE][-+]?\d+)?$))")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CELLS_AT_ONCE = 1 << 18
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | BinaryIO) -> None:
    """Write `frame` without its index: as the name ends in .xlsx, .parquet or .tsv, or else as CSV.

    A further .gz compresses CSV or TSV, and an open binary file gets CSV. A failure leaves any
    earlier file whole. In CSV and TSV, text that a spreadsheet would run as a formula gets an
    apostrophe in front.
    """
    if not isinstance(path, str | os.PathLike):
        _write_delimited(frame, path, ",")
        return
    name = os.fspath(path).lower()
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as file:
        if name.endswith(".xlsx"):
            _write_workbook(frame, file)
        elif name.endswith(".parquet"):
            import_optional("pyarrow", "writing Parquet")
            _map_objects(frame, str).to_parquet(file, index=False)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                _write_delimited(frame, packed, separator)
        else:
            _write_delimited(frame, file, separator)


def _map_objects(frame: pd.DataFrame, change: Callable[[Any], Any]) -> pd.DataFrame:
    """`frame` with each distinct value changed, in the columns that can hold text."""
    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(list(frame.items())):
        if column.infer_objects().dtype.kind in "OU":
            changes = {value: change(value) for value in column.dropna().unique()}
            frame.isetitem(position, column.astype(object).map(changes))
    return frame


def _defuse(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    value = value.replace("\r\n", "\n").replace("\r", "\n")  # A bare return would go unquoted.
    return f"'{value}" if _FORMULA.match(value) else value


def _write_delimited(frame: pd.DataFrame, file: Any, separator: str) -> None:
    needs_quotes = re.compile(f'["\n{separator}]').search

    def spell(value: Any) -> str:
        text = str(_defuse(value))
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    def cells(column: pd.Series) -> Any:
        if column.dtype == np.float64:
            return column.to_numpy()
        if column.dtype == object:  # 1, 1.0 and True are equal, but are spelt differently.
            column = column.map(str, na_action="ignore")
        codes, values = pd.factorize(column)
        if values.dtype.kind in "mM":  # pandas drops the times if no date needs one.
            values = values.astype(str)
        return np.array([*map(spell, values.to_numpy()), ""], object)[codes]

    file.write(_core.join_cells([[spell(name)] for name in frame.columns], separator, 1))
    columns = [cells(column) for _, column in frame.items()]
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    for start in range(0, len(frame), step):
        parts = [column[start : start + step] for column in columns]
        parts = [part.tolist() if part.dtype == object else part.copy() for part in parts]
        file.write(_core.join_cells(parts, separator, min(step, len(frame) - start)))


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    openpyxl = import_optional("openpyxl", "writing xlsx")
    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise ValueError(
            f"write_table: a sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, but "
            f"the table has {len(frame):,} of {frame.shape[1]:,}; write CSV or Parquet"
        )
    frame = _map_objects(frame, _fit_for_sheet).rename(columns=_fit_for_sheet)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, pd.Timestamp) and value.tz:  # A sheet knows no time zones.
            return value.tz_convert(None)
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = openpyxl.cell.WriteOnlyCell(sheet, value)
        text.data_type = "s"  # openpyxl takes "=..." for a formula, and "#N/A" for an error.
        return text

    sheet.append([cell(name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    workbook.save(file)


def _fit_for_sheet(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if len(value) > _CELL_CHARACTERS:
        raise ValueError(
            f"write_table: a sheet's cell holds {_CELL_CHARACTERS:,} characters, but one text has "
            f"{len(value):,}; write CSV or Parquet"
        )
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value)
