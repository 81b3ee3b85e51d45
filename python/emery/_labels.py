"""The one check of class labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def check_labels(who: str, data: Any, name: str = "y", rows: int | None = None) -> NDArray[Any]:
    """Return `data` as a vector of strings, booleans or whole numbers, none of them missing."""
    labels = np.asarray(data)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or len(labels) == 0 or rows not in (None, len(labels)):
        raise ValueError(
            f"{who}: {name} must have shape ({rows or 'samples'},), but has shape {labels.shape}"
        )
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
        if labels.dtype.kind not in "biuf":
            raise ValueError(f"{who}: {name} must be all strings or all numbers, with none missing")
    if labels.dtype.kind == "f":
        whole = np.isfinite(labels) & (labels == np.round(labels))
        if not whole.all():
            raise ValueError(
                f"{who}: {name} must hold class labels, not continuous or missing values, "
                f"but holds {labels[~whole][0]}"
            )
    return labels
