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
from emery.tables._strings import read_plain_numbers

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"))
# These can be the names of categories, but among numbers or dates they mark a gap.
GAPS = frozenset(("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "nat", "n.a.", "missing"))
_WHOLE = re.compile(r"(-?\d+)[.,]00?")

_SAMPLED_VALUES = 500

Mask = NDArray[np.bool_]


class Cells:
    """`values[codes]` is the column, where the code of a missing cell is -1.

    Attributes:
        plain: (2, values). What each is worth under a decimal point and a decimal comma, if it is
            a number without ornaments. Such values are too many to be examined in Python.
    """

    def __init__(
        self, column: pd.Series, missing: Iterable[str] = (), *, may_repeat: bool = False
    ) -> None:
        """If the values `may_repeat`, equal ones are not sought where the first cells have few."""
        self.rows = column.index
        try:
            codes, distinct = _number_values(column, may_repeat)
        except (TypeError, NotImplementedError):  # Lists and the like, which Parquet can hold.
            codes, distinct = column.map(str, na_action="ignore").array.factorize()
        self._codes: NDArray[np.intp] | None = codes  # None if each row has a value of its own.
        if distinct.dtype.kind == "M":
            distinct = pd.to_datetime(pd.Index(distinct), utc=True).tz_localize(None).array
        elif distinct.dtype.kind == "m":
            distinct = pd.Series(distinct).dt.total_seconds().array
        self.values = distinct
        self.is_typed = distinct.dtype.kind in "iufM"
        if self.is_typed:
            worth = np.nan if distinct.dtype.kind == "M" else distinct.to_numpy(np.float64)
            self.plain = np.broadcast_to(worth, (2, len(distinct)))
        else:
            self.plain = read_plain_numbers(distinct)
        self.is_plain: Mask = ~(np.isnan(self.plain[0]) & np.isnan(self.plain[1]))
        self._drop({marker.strip().casefold() for marker in missing})

    def _drop(self, markers: set[str]) -> None:
        """Count the usual words for a missing value as such, and the `markers` too."""
        if self.is_typed and not markers:
            return
        suspects = ~self.is_plain | any(re.search(r"\d", marker) for marker in markers)
        markers, known = markers | MISSING, ~suspects
        known[suspects] = [text.casefold() not in markers for text in self.text_of(suspects)]
        if not known.all():
            self._codes = self.spread(_number_true(known), -1)
            self.values, self.plain = self.values[known], self.plain.compress(known, axis=1)
            self.is_plain = self.is_plain[known]
            if "text" in vars(self):
                self.text = self.text[known]

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        return np.arange(len(self.rows)) if self._codes is None else self._codes

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def count(self, chosen: Mask) -> int:
        """The number of rows that hold a chosen value."""
        return int(np.count_nonzero(self.spread(chosen, False)))

    @cached_property
    def text(self) -> NDArray[np.object_]:
        return self._as_texts(self.values)

    def text_of(self, chosen: Mask) -> NDArray[np.object_]:
        """`text[chosen]`, without the cost of the rest."""
        if "text" in vars(self) or chosen.all():
            return self.text[chosen]
        return self._as_texts(self.values[chosen]) if chosen.any() else np.empty(0, object)

    def _as_texts(self, values: Any) -> NDArray[np.object_]:
        values = np.asarray(values, None if self.is_typed else object)
        return np.fromiter(map(as_text, values), object, len(values))

    def sample(self) -> "Cells":
        """Some of the distinct values, from all over the column."""
        step = max(1, len(self.values) // _SAMPLED_VALUES)
        return self if step == 1 else Cells(pd.Series(self.values[::step]))

    @cached_property
    def keys(self) -> list[str]:
        return [category_key(text) for text in self.text]

    def spread(self, results: NDArray[Any], blank: Any) -> NDArray[Any]:
        """A result for each row, from one for each distinct value."""
        if self._codes is None:
            return results
        spread: NDArray[Any] = np.append(results, np.array([blank], results.dtype))[self._codes]
        return spread

    def strays(self, understood: Mask) -> Mask:
        """The values that were not understood, and do not mark a gap either."""
        strays = ~understood
        strays[strays] = [text.casefold() not in GAPS for text in self.text_of(strays)]
        return strays

    def locate(self, chosen: Mask) -> str:
        """Where the chosen values are, for a message."""
        positions = np.flatnonzero(self.spread(chosen, False))
        texts = self._as_texts(self.values[self.codes[positions[:3]]])
        shown = [
            f"{quoted(text)} in row {self.rows[at]}"
            for text, at in zip(texts, positions, strict=False)
        ]
        return ", ".join(shown) + (
            f" and {len(positions) - 3:,} more" if len(positions) > 3 else ""
        )


def _number_values(column: pd.Series, may_repeat: bool) -> tuple[NDArray[np.intp] | None, Any]:
    cells = column.array
    is_long = may_repeat and len(cells) > 2 * _SAMPLED_VALUES
    if is_long and len(cells[:_SAMPLED_VALUES].unique()) > 0.9 * _SAMPLED_VALUES:
        is_known = ~cells.isna()
        return (None, cells) if is_known.all() else (_number_true(is_known), cells[is_known])
    codes, distinct = cells.factorize()
    return codes, distinct


def _number_true(mask: Mask) -> NDArray[np.intp]:
    return np.where(mask, np.cumsum(mask) - 1, -1)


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
