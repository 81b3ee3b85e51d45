"""A column as its distinct values, so that each is examined once however often it occurs."""

import numbers
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery.tables._names import quoted

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"))
# These can be the names of categories, but among numbers or dates they mark a gap.
_GAPS = frozenset(("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "nat", "n.a.", "missing"))
_WHOLE = re.compile(r"(-?\d+)[.,]00?")

Mask = NDArray[np.bool_]


class Cells:
    """`values[codes]` is the column, where the code of a missing cell is -1."""

    def __init__(self, column: pd.Series, missing: Iterable[str] = ()) -> None:
        self.rows = column.index
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):  # Lists and the like, which Parquet can hold.
            codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
        self.values = np.asarray(distinct.astype(object))
        self.codes: NDArray[np.intp] = codes
        markers = MISSING | {marker.strip().casefold() for marker in missing}
        text = [as_text(value) for value in self.values]
        known = np.array([cell.casefold() not in markers for cell in text], bool)
        self.codes = self.spread(np.where(known, np.cumsum(known) - 1, -1), -1)
        self.values, self.text = self.values[known], np.array(text, object)[known]
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @cached_property
    def keys(self) -> list[str]:
        return [category_key(text) for text in self.text]

    def spread(self, results: NDArray[Any], blank: Any) -> NDArray[Any]:
        """A result for each row, from one for each distinct value."""
        spread: NDArray[Any] = np.append(results, np.array([blank], results.dtype))[self.codes]
        return spread

    def strays(self, understood: Mask) -> Mask:
        """The values that were not understood, and do not mark a gap either."""
        strays = ~understood
        strays[strays] = [text.casefold() not in _GAPS for text in self.text[strays]]
        return strays

    def locate(self, chosen: Mask) -> str:
        """Where the chosen values are, for a message."""
        positions = np.flatnonzero(self.spread(chosen, False))
        shown = [
            f"{quoted(self.text[self.codes[at]])} in row {self.rows[at]}" for at in positions[:3]
        ]
        return ", ".join(shown) + (
            f" and {len(positions) - 3:,} more" if len(positions) > 3 else ""
        )


def as_text(value: Any) -> str:
    """A cell as it would be typed: 3.0 is "3", as it was before a gap made its column floats."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, numbers.Real) else str(value)


def category_key(text: str) -> str:
    """What the spellings of one category have in common."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
