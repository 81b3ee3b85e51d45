from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import NDArray


def split_rows(
    labels: NDArray[Any], shares: Mapping[str, float], seed: int
) -> dict[str, NDArray[np.intp]]:
    """Random rows for each named share, and the rest as "train", with classes in proportion.

    Every class keeps at least one row for training.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    counts = [max(1, round(share * len(labels))) for share in shares.values()]
    if sum(counts) + len(sizes) > len(labels):
        raise ValueError(
            f"train: {len(labels):,} examples of {len(sizes):,} classes are too few to "
            f"set some aside as {' and '.join(shares)} data"
        )
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    rank = np.empty(len(labels))
    rank[by_class] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Sorted by their relative place in their class, any run of rows is in proportion.
    place = np.where(rank == 0, 0, (rank + 0.5) / sizes[classes])
    order = shuffled[np.argsort(-place[shuffled], kind="stable")]
    parts = np.split(order, np.cumsum(counts))
    return {name: np.sort(rows) for name, rows in zip([*shares, "train"], parts, strict=True)}
