"""From a typed table to a matrix. `kinds` maps the name of each input column to its kind."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery.compose import ColumnTransformer
from emery.feature_extraction.text import TfidfVectorizer
from emery.impute import SimpleImputer
from emery.pipeline import make_pipeline
from emery.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

if TYPE_CHECKING:
    from collections.abc import Mapping

INPUT_KINDS = ("number", "category", "date", "text")

_MOST_CATEGORIES = 250  # The rest share one code, since boosting has 255 bins.
_DENSE_CATEGORIES = 30
_DENSE_WORDS = 100
_SPARSE_TERMS = 200_000
_SPELLED_CHARACTERS = 2_000_000  # More text has words enough, and its letter n-grams are slow.
_SPARSE_SHARE = 0.3  # Of values that are not zero, below which a matrix is kept sparse.
_LARGEST_NUMBER = 1e38  # Some models work in float32.
_WORD_OR_SIGN = r"\w+|[^\w\s]"


def expand(typed: Any, kinds: Mapping[str, str]) -> Any:
    """The inputs as a frame of numbers and strings, in columns named like "number 3".

    A date becomes several numbers, and a missing string "". Each row is treated on its own, so
    nothing is learned here.
    """
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, kind in kinds.items():
        cells = typed[name]
        if kind == "date":
            days = cells.to_numpy("datetime64[s]") - np.datetime64(0, "s")
            parts = (
                days / np.timedelta64(1, "D"),
                cells.dt.month,
                cells.dt.day_of_week,
                cells.dt.hour,
            )
            for part in parts:
                columns[f"number {len(columns)}"] = np.asarray(part, float)
        elif kind == "number":
            columns[f"number {len(columns)}"] = check_size(cells).to_numpy(float)
        else:
            # As objects, the rows of a category go on sharing one string, which is hashed once.
            strings = cells.to_numpy(object)
            strings = np.where(strings == strings, strings, "")
            columns[f"{kind} {len(columns)}"] = pd.Series(strings, dtype=object, copy=False)
    return pd.DataFrame(columns)


def check_size(numbers: Any) -> Any:
    """A column of numbers, unless one of them would overflow in a model."""
    if (is_huge := abs(numbers.to_numpy()) > _LARGEST_NUMBER).any():
        huge = numbers[is_huge]
        raise ValueError(
            f"column {numbers.name!r} has {huge.iloc[0]:g} in row {huge.index[0]}, but the limit "
            f"is {_LARGEST_NUMBER:g}; use a larger unit, or train with --missing if it marks a gap"
        )
    return numbers


def columns_of(expanded: Any, kind: str) -> list[str]:
    return [name for name in expanded.columns if name.startswith(kind)]


def make_features(expanded: Any, style: str) -> ColumnTransformer:
    """An unfitted transformer for frames like this one from `expand`.

    The styles are "sparse" (standardised, one-hot, TF-IDF), "dense" (the same with only the
    commonest categories and words) and "trees" (category codes first; gaps stay NaN).
    """
    numbers, categories = columns_of(expanded, "number"), columns_of(expanded, "category")
    steps: list[tuple[str, Any, Any]] = []
    if categories:
        steps.append(("categories", _category_encoder(style, expanded), categories))
    if numbers:
        imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        scaler = "passthrough" if style == "trees" else make_pipeline(imputer, StandardScaler())
        steps.append(("numbers", scaler, numbers))
    for name in columns_of(expanded, "text"):
        characters = sum(map(len, expanded[name].tolist()))
        if characters:
            steps.append((f"words of {name}", _word_encoder(style), name))
        if style == "sparse" and 0 < characters <= _SPELLED_CHARACTERS:
            letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
            steps.append((f"letters of {name}", letters, name))
    return ColumnTransformer(steps, sparse_threshold=_SPARSE_SHARE if style == "sparse" else 0.0)


def _category_encoder(style: str, expanded: Any) -> OneHotEncoder | OrdinalEncoder:
    if style == "trees":
        return OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=np.nan,
            max_categories=_MOST_CATEGORIES,
        )
    if style == "dense":
        return OneHotEncoder(
            handle_unknown="ignore", max_categories=_DENSE_CATEGORIES, sparse_output=False
        )
    # Indicators that end up in a dense matrix are not worth the import of SciPy.
    indicators = expanded[columns_of(expanded, "category")].nunique().sum()
    width = indicators + len(columns_of(expanded, "number"))
    is_sparse = columns_of(expanded, "text") or expanded.shape[1] < _SPARSE_SHARE * width
    return OneHotEncoder(handle_unknown="ignore", sparse_output=bool(is_sparse))


def _word_encoder(style: str) -> TfidfVectorizer:
    longest, most = (2, _SPARSE_TERMS) if style == "sparse" else (1, _DENSE_WORDS)
    return TfidfVectorizer(
        token_pattern=_WORD_OR_SIGN, ngram_range=(1, longest), max_features=most, sublinear_tf=True
    )
