"""Splits CSV and its relatives into cells.

pandas does the reading, but it says nothing of short rows and lets a stray quote swallow the lines
after it. So the standard library's strict reader first counts the cells of every row.
"""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery.tables import _limits
from emery.tables._names import ColumnFinder

# In order of preference: commas also turn up in numbers and in prose.
_SEPARATORS = "\t;,|"
_SAMPLED_LINES = 200

Widths = NDArray[np.int32]
Quoting = Literal[0, 3]


def read_delimited(
    data: bytes, separator: str | None, encoding: str, lone_column: str | None
) -> tuple[pd.DataFrame, Widths, str]:
    """Every row as strings, the number of cells that each had, and the separator."""
    data = _as_utf8(data, encoding)
    if not data or data.isspace():
        raise ValueError("it is empty")
    _limits.check_shape(data.count(b"\n"), 1)
    if declared := re.match(rb'"?sep=([\t -~])"?\n', data):  # Excel's way to name it.
        separator, data = separator or declared[1].decode(), data[declared.end() - 1 :]
    if separator is None and lone_column and _is_headed_by(data, lone_column):
        separator = "\t"
    separator = _find_separator(data) if separator is None else _check_separator(separator)
    quoting, widths = _find_quoting(data, separator)
    _limits.check_shape(len(widths), int(widths.max()))
    # pandas takes the table's width from its first line, so it gets one that is wide enough.
    ruler = separator.join("x" * int(widths.max())).encode() + b"\n"
    grid = pd.read_csv(
        io.BytesIO(ruler + data),
        sep=separator,
        quoting=quoting,
        header=None,
        names=range(widths.max()),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return grid.iloc[1:], widths, separator


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {error.encoding} text; name the file's encoding with --encoding, "
            "such as cp1252 (Excel's CSV on Windows) or utf-16 (its Unicode text)"
        ) from None
    data = text.encode().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise ValueError(
            f"line {line} has a NUL character, so this is no text, or it needs --encoding utf-16-le"
        )
    return data


def _is_headed_by(data: bytes, name: str) -> bool:
    first = next((line for line in io.BytesIO(data) if line.strip()), b"")
    return ColumnFinder([first.decode().strip().strip('"')]).find(name) is not None


def _check_separator(separator: str) -> str:
    if separator.lower() in ("tab", r"\t"):
        return "\t"
    if (
        len(separator) != 1
        or not separator.isascii()
        or separator.isalnum()
        or separator in '"\n\r'
    ):
        raise ValueError(f"--separator needs 'tab' or one punctuation mark, but got {separator!r}")
    return separator


def _rows(
    data: bytes, separator: str, quoting: Quoting, strict: bool = True
) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
    )


def _find_separator(data: bytes) -> str:
    """The one that cuts the most rows into the same number of cells."""
    lines = (line for line in io.BytesIO(data) if line.strip())
    sample = b"".join(itertools.islice(lines, _SAMPLED_LINES))

    def agreement(separator: str) -> float:
        widths, _ = _count_cells(_rows(sample, separator, csv.QUOTE_MINIMAL, strict=False))
        split = Counter(widths[widths > 1].tolist())
        return max(split.values()) / len(widths) if 2 * split.total() > len(widths) else 0

    # With none, there is one column, and the tab that wins the tie leaves its commas alone.
    return max(_SEPARATORS, key=agreement)


def _count_cells(rows: Iterator[list[str]]) -> tuple[Widths, csv.Error | None]:
    """The width of each row up to the first malformed one, and what is wrong with that."""
    widths: list[int] = []
    try:
        widths.extend(map(len, rows))
    except csv.Error as error:
        return np.array(widths, np.int32), error
    return np.array(widths, np.int32), None


def _find_quoting(data: bytes, separator: str) -> tuple[Quoting, Widths]:
    """Whether quotes enclose cells or are ordinary characters, and the rows' widths if so."""
    unpadded = re.sub(rb'" +(?=[%b\n]|\Z)' % re.escape(separator.encode()), b'"', data)
    widths, error = _count_cells(_rows(unpadded, separator, csv.QUOTE_MINIMAL))
    # Tab-separated text is seldom quoted, and two stray quotes can pass for a cell of many lines.
    is_suspect = error or (separator == "\t" and len(widths) < data.count(b"\n"))
    if is_suspect and not _is_often_quoted(data, separator):
        literal, literal_error = _count_cells(_rows(data, separator, csv.QUOTE_NONE))
        if not literal_error and _is_even(literal) and (error or literal.max() > 1):
            return csv.QUOTE_NONE, literal
    if error:
        raise ValueError(
            f"row {len(widths) + 1} has an unmatched quote, or a cell of more than "
            f'{csv.field_size_limit():,} characters; a quote inside a quoted cell is written ""'
        )
    return csv.QUOTE_MINIMAL, widths


def _is_often_quoted(data: bytes, separator: str) -> bool:
    lines = list(itertools.islice(io.BytesIO(data), _SAMPLED_LINES))
    quoted_cell = re.compile(rb'(^|%b) *"[^"]*" *(%b|$)' % ((re.escape(separator.encode()),) * 2))
    return 2 * sum(bool(quoted_cell.search(line)) for line in lines) >= len(lines)


def _is_even(widths: Widths) -> bool:
    """Whether all rows are equally wide, but for blank ones and a title."""
    body = widths[np.argmax(widths > 1) :]
    return len(np.unique(body[body > 0])) == 1
