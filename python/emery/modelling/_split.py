from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._labels import encode_labels
from emery.model_selection._holdout import draw_parts

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import NDArray


def split_rows(
    labels: NDArray[Any], shares: Mapping[str, float], seed: int
) -> dict[str, NDArray[np.intp]]:
    """Random rows for "train" and for each named share, with classes in proportion."""
    counts = [max(1, round(share * len(labels))) for share in shares.values()]
    counts.insert(0, len(labels) - sum(counts))
    random = np.random.RandomState(np.random.MT19937(seed))
    parts = draw_parts("train", len(labels), counts, random, encode_labels(labels)[1])
    return {name: np.sort(rows) for name, rows in zip(["train", *shares], parts, strict=True)}


def join_units(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.intp]:
    """Number the sets of rows that a shared code, in either array, links directly or by a chain."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, second + offset)), (size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def split_units(
    units: NDArray[np.intp], labels: NDArray[Any] | None, shares: Mapping[str, float], seed: int
) -> dict[str, NDArray[np.intp]]:
    """`split_rows`, but rows with one number in `units` stay together, and count as one."""
    firsts = np.unique(units, return_index=True)[1]
    strata = np.zeros(len(firsts)) if labels is None else labels[firsts]
    if len(np.unique(strata)) > len(firsts) / 2:  # Too few units to have classes in proportion.
        strata = np.zeros(len(firsts))
    parts = split_rows(strata, shares, seed)
    return {name: np.flatnonzero(np.isin(units, chosen)) for name, chosen in parts.items()}
