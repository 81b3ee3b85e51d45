"""Places a table's rows in space, column by column, and says how some rows differ from the rest.

Each column's coordinates have a total variance of at most 1, so that none outweighs the others.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from emery.decomposition import TruncatedSVD
from emery.feature_extraction.text import TfidfVectorizer

if TYPE_CHECKING:
    from numpy.typing import NDArray

Mask: TypeAlias = "NDArray[np.bool_]"

_FARTHEST_DEVIATIONS = 5  # Otherwise one wild value gets a cluster, and the best silhouette.
_CATEGORIES = 30
_TEXT_DIMENSIONS = 20
_VOCABULARY = 20_000
_WORDS_SHOWN = 4
_MISSING = "(missing)"


class Contrast(NamedTuple):
    """A `measure` of one column, `inside` a cluster and in the rows `outside` it."""

    column: str
    measure: str  # "mean", "mean date", "share of Gentoo" or "share with any of free, win".
    inside: float | str | None  # None where there are only missing values.
    outside: float | str | None


class Placed(NamedTuple):
    coordinates: NDArray[np.float32]  # (rows, dimensions)
    contrast: Callable[[Mask], Contrast]


def place(column: Any, kind: str, seed: int) -> Placed:
    """Coordinates for a parsed column, whose kind is "number", "date", "category" or "text"."""
    if kind == "text":
        return _place_texts(column, seed)
    return _place_categories(column) if kind == "category" else _place_numbers(column, kind)


def _place_numbers(column: Any, kind: str) -> Placed:
    offsets = column - column.min()
    spreads = (offsets / offsets.max()).astype(float)  # From 0 to 1, for dates too.
    scores = ((spreads - spreads.mean()) / spreads.std(ddof=0)).fillna(0)

    def mean(rows: Mask) -> float | str | None:
        if (values := column[rows].dropna()).empty:
            return None
        return str(values.mean().date()) if kind == "date" else float(values.mean())

    def contrast(rows: Mask) -> Contrast:
        measure = "mean date" if kind == "date" else "mean"
        return Contrast(column.name, measure, mean(rows), mean(~rows))

    clipped = scores.clip(-_FARTHEST_DEVIATIONS, _FARTHEST_DEVIATIONS)
    return Placed(clipped.to_numpy(np.float32)[:, None], contrast)


def _place_categories(column: Any) -> Placed:
    codes, names = column.fillna(_MISSING).factorize(sort=True)
    common = np.argsort(-np.bincount(codes), kind="stable")[:_CATEGORIES]
    indicators = codes[:, None] == common

    def contrast(rows: Mask) -> Contrast:
        inside, outside = indicators[rows].mean(axis=0), indicators[~rows].mean(axis=0)
        best = np.argmax(inside - outside)
        measure = f"share of {names[common[best]]}"
        return Contrast(column.name, measure, float(inside[best]), float(outside[best]))

    return Placed(indicators.astype(np.float32), contrast)


def _place_texts(column: Any, seed: int) -> Placed:
    """Latent semantic analysis, with each text's length taken out."""
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=_VOCABULARY)
    try:
        weights = vectorizer.fit_transform(column.fillna("").tolist())
    except ValueError:  # There are no words, only symbols.
        return _place_categories(column)
    if min(weights.shape) > _TEXT_DIMENSIONS:
        topics = TruncatedSVD(_TEXT_DIMENSIONS, random_state=seed).fit_transform(weights)
    else:
        topics = weights.toarray()
    lengths = np.linalg.norm(topics, axis=1, keepdims=True)
    topics /= np.where(lengths, lengths, 1)
    topics /= np.sqrt(topics.var(axis=0).sum()) or 1
    present = weights > 0

    def contrast(rows: Mask) -> Contrast:
        excess = np.ravel(present[rows].mean(axis=0) - present[~rows].mean(axis=0))
        count = np.clip(np.sum(excess > excess.max() / 2), 1, _WORDS_SHOWN)
        best = np.argsort(-excess, kind="stable")[:count]
        found = np.ravel(present[:, best].sum(axis=1)) > 0
        measure = f"share with any of {', '.join(vectorizer.get_feature_names_out()[best])}"
        return Contrast(column.name, measure, float(found[rows].mean()), float(found[~rows].mean()))

    return Placed(topics.astype(np.float32), contrast)
