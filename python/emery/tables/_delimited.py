"""Splits CSV and its relatives into cells."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery import _core
from emery.tables import _limits
from emery.tables._names import ColumnFinder
from emery.tables._strings import split_text

# In order of preference: commas also turn up in numbers and in prose.
_SEPARATORS = "\t;,|"
_SAMPLED_LINES = 200

Widths = NDArray[np.int32]


def read_delimited(
    data: bytes, separator: str | None, encoding: str, lone_column: str | None
) -> tuple[pd.DataFrame, Widths, str]:
    """Every row as trimmed strings or NaN, the number of cells that each had, and the separator."""
    data = _as_utf8(data, encoding)
    if not data or data.isspace():
        raise ValueError("it is empty")
    _limits.check_shape(_count_lines(data), 1)
    if declared := re.match(rb'"?sep=([\t -~])"?\n', data):  # Excel's way to name it.
        separator, data = separator or declared[1].decode(), data[declared.end() - 1 :]
    if separator is None and lone_column and _is_headed_by(data, lone_column):
        separator = "\t"
    separator = _find_separator(data) if separator is None else _check_separator(separator)
    quoted, widths, starts = _find_quoting(data, separator)
    _limits.check_shape(len(widths), width := int(widths.max()))
    return split_text(data, separator, quoted, starts, width), widths, separator


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        if not (codecs.lookup(encoding).name in ("utf-8", "utf-8-sig") and data.isascii()):
            data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {error.encoding} text; name the file's encoding with --encoding, "
            "such as cp1252 (Excel's CSV on Windows) or utf-16 (its Unicode text)"
        ) from None
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise ValueError(
            f"line {line} has a NUL character, so this is no text, or it needs --encoding utf-16-le"
        )
    return data


def _count_lines(data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    letters, step = np.frombuffer(data, np.uint8), 1 << 18
    blocks = (letters[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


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


def _find_separator(data: bytes) -> str:
    """The one that cuts the most rows into the same number of cells."""
    lines = (line for line in io.BytesIO(data) if line.strip())
    sample = b"".join(itertools.islice(lines, _SAMPLED_LINES)).decode()

    def agreement(separator: str) -> float:
        # This reader is lenient, since quotes are out of place under the wrong separator.
        rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        widths: list[int] = []
        with contextlib.suppress(csv.Error):
            widths.extend(map(len, rows))
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if 2 * split.total() > len(widths) else 0

    # With none, there is one column, and the tab that wins the tie leaves its commas alone.
    return max(_SEPARATORS, key=agreement)


def _find_quoting(data: bytes, separator: str) -> tuple[bool, Widths, NDArray[np.int64]]:
    """Whether quotes enclose cells or are ordinary characters, and the rows' widths and starts."""
    longest = _limits.MAX_CELL_CHARACTERS
    widths, starts, is_sound = _core.find_rows(data, separator, True, longest)
    # Tab-separated text is seldom quoted, and two stray quotes can pass for a cell of many lines.
    is_suspect = not is_sound or (separator == "\t" and len(widths) < _count_lines(data))
    if is_suspect and not _is_often_quoted(data, separator):
        literal, line_starts, fits = _core.find_rows(data, separator, False, longest)
        if fits and _is_even(literal) and (not is_sound or literal.max() > 1):
            return False, literal, line_starts
    if not is_sound:
        raise ValueError(
            f"row {len(widths) + 1} has an unmatched quote, or a cell of more than "
            f'{longest:,} characters; a quote within quotes is written ""'
        )
    return True, widths, starts


def _is_often_quoted(data: bytes, separator: str) -> bool:
    lines = list(itertools.islice(io.BytesIO(data), _SAMPLED_LINES))
    quoted_cell = re.compile(rb'(^|%b) *"[^"]*" *(%b|$)' % ((re.escape(separator.encode()),) * 2))
    return 2 * sum(bool(quoted_cell.search(line)) for line in lines) >= len(lines)


def _is_even(widths: Widths) -> bool:
    """Whether all rows are equally wide, but for blank ones and a title."""
    body = widths[np.argmax(widths > 1) :]
    return len(np.unique(body[body > 0])) == 1
