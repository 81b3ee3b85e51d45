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

_SAMPLED_VALUES = 500

Mask = NDArray[np.bool_]


class Cells:
    """`values[codes]` is the column, where the code of a missing cell is -1."""

    def __init__(self, column: pd.Series, missing: Iterable[str] = ()) -> None:
        self.rows = column.index
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):  # Lists and the like, which Parquet can hold.
            codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
        self.codes: NDArray[np.intp] = codes
        if distinct.dtype.kind == "M":
            self.values = np.asarray(pd.to_datetime(distinct, utc=True).tz_localize(None))
        elif distinct.dtype.kind == "m":
            self.values = np.asarray(distinct.total_seconds())
        else:
            self.values = distinct.to_numpy(None if distinct.dtype.kind in "iuf" else object)
        markers = {marker.strip().casefold() for marker in missing}
        if markers or self.values.dtype == object:
            markers |= MISSING
            known = np.array([text.casefold() not in markers for text in self.text], bool)
            self.codes = self.spread(np.where(known, np.cumsum(known) - 1, -1), -1)
            self.values, self.text = self.values[known], self.text[known]
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @cached_property
    def text(self) -> NDArray[np.object_]:
        return np.fromiter(map(as_text, self.values), object, len(self.values))

    def sample(self) -> "Cells":
        """Some of the distinct values, from all over the column."""
        step = max(1, len(self.values) // _SAMPLED_VALUES)
        return self if step == 1 else Cells(pd.Series(self.values[::step]))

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
        if strays.any():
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
        return unicodedata.normalize("NFC", value.strip())
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, numbers.Real) else str(value)


def category_key(text: str) -> str:
    """What the spellings of one category have in common."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") or key  # Some exports end a row with a full stop.
