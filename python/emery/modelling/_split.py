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
