"""Reads numbers that are written with either decimal mark."""

import decimal
import itertools
import math
import numbers
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from emery.tables._cells import Cells

_CURRENCY = "[$€£¥₹]"
_HAS_DIGIT = re.compile(r"\d")
_ORNAMENTS = re.compile(rf"^([-+(]?){_CURRENCY} ?| ?(?:{_CURRENCY}|%)(?=\)?$)")
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")


def _grammar(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '\u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_FROM_POINT = str.maketrans("", "", ", '\u2019")
_FROM_COMMA = str.maketrans(",", ".", ". '\u2019")


def read_numbers(cells: Cells) -> dict[str, NDArray[np.float64]]:
    """Under each decimal mark, the distinct values as numbers, with NaN for those that are none."""
    pairs, others = cells.plain, ~cells.is_plain
    if others.any():
        pairs, values = pairs.copy(), np.asarray(cells.values[others], object)
        both = itertools.chain.from_iterable(map(_read, values, cells.text_of(others)))
        pairs[:, others] = np.fromiter(both, np.float64).reshape(-1, 2).T
    if (is_infinite := np.isinf(pairs)).any():
        pairs = np.where(is_infinite, np.nan, pairs)
    return {".": pairs[0], ",": pairs[1]}


def _read(value: object, text: str) -> tuple[float, float]:
    if isinstance(value, numbers.Real | decimal.Decimal) and not isinstance(value, bool):
        return float(value), float(value)
    if not _HAS_DIGIT.search(text):
        return math.nan, math.nan
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = _ORNAMENTS.sub(r"\1", text)
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    point = _WITH_POINT.fullmatch(text)
    comma = _WITH_COMMA.fullmatch(text) and text.count(",") < 2
    return (
        float(text.translate(_FROM_POINT)) if point else math.nan,
        float(text.translate(_FROM_COMMA)) if comma else math.nan,
    )
