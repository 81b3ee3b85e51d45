"""The weights that a classifier's `class_weight` stands for, under scikit-learn's name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from emery._inputs import check_weights
from emery._labels import check_labels, class_weights, find_labels
from emery._parameters import CLASS_WEIGHT, check_argument

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["compute_class_weight"]


def compute_class_weight(
    class_weight: Any, *, classes: Any, y: Any, sample_weight: Any = None
) -> NDArray[np.float64]:
    """One weight for each of `classes`, from None, a dict or "balanced".

    "balanced" gives every class the same total weight in y, and 0 to one that y lacks.

    >>> compute_class_weight("balanced", classes=["a", "b"], y=list("abbbb")).tolist()
    [2.5, 0.625]
    """
    who = "compute_class_weight"
    check_argument(who, "class_weight", class_weight, CLASS_WEIGHT)
    listed = check_labels(who, classes, "classes")
    codes = find_labels(who, check_labels(who, y), listed)
    weights = check_weights(who, sample_weight, len(codes))
    return class_weights(who, class_weight, listed, codes, weights)
