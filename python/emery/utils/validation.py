"""Checks for estimators of your own, under scikit-learn's names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from emery._inputs import Matrix, check_matrix, check_targets
from emery._parameters import check_argument, one_of
from emery.base._estimator import is_fitted, not_fitted

__all__ = ["check_X_y", "check_array", "check_is_fitted"]


def check_array(
    array: Any, accept_sparse: bool = False, *, ensure_all_finite: bool | str = True
) -> Matrix:
    """Return a (samples, features) matrix of float32, if it was that, or else of float64.

    Sparse input becomes CSR. `ensure_all_finite="allow-nan"` refuses only infinity.

    >>> check_array([[1, 2]])
    array([[1., 2.]])
    """
    who, allow_nan = "check_array", ensure_all_finite is not True
    if allow_nan:
        check_argument(
            who, "ensure_all_finite, if not True,", ensure_all_finite, one_of("allow-nan")
        )
    return check_matrix(who, array, allow_nan=allow_nan, sparse=bool(accept_sparse))


def check_X_y(X: Any, y: Any, accept_sparse: bool = False, **options: Any) -> tuple[Matrix, Any]:
    """`check_array` of X, and y as a vector with a label or a finite number for each row.

    >>> check_X_y([[1], [2]], ["a", "b"])[1].tolist()
    ['a', 'b']
    """
    matrix, targets = check_array(X, accept_sparse, **options), np.asarray(y)
    rows = matrix.shape[0]
    if targets.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"check_X_y: y must have shape ({rows},), but has shape {targets.shape}")
    if targets.dtype.kind == "f":
        check_targets("check_X_y", targets, rows)
    return matrix, targets.ravel()


def check_is_fitted(estimator: Any, attributes: str | Sequence[str] | None = None) -> None:
    """Raise `NotFittedError` unless the estimator has been fitted, or has all these attributes.

    >>> check_is_fitted(emery.preprocessing.StandardScaler().fit([[0], [1]]), "mean_")
    """
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"check_is_fitted: needs an estimator, but got {estimator!r}")
    names = [attributes] if isinstance(attributes, str) else attributes
    if not (all(hasattr(estimator, name) for name in names) if names else is_fitted(estimator)):
        raise not_fitted(type(estimator).__name__)
