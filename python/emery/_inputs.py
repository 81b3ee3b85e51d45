"""The one check of what estimators are given.

Messages keep the phrases that scikit-learn's conformance checks look for.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery import _core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = "NDArray[np.floating[Any]]"
Names: TypeAlias = "NDArray[np.object_]"

_MOST_NAMES_LISTED = 5


def check_matrix(who: str, data: Any, name: str = "X", dtype: DTypeLike | None = None) -> Floats:
    """Return `data` as a finite, row-major matrix that is not empty, copying only if needed.

    Without a `dtype`, float32 stays so and everything else becomes float64.
    """
    matrix = _as_floats(who, data, name, dtype)
    if matrix.ndim != 2:
        raise ValueError(
            f"{who}: {name} must have shape (samples, features), but has shape {matrix.shape}. "
            "Reshape your data: reshape(-1, 1) makes one feature, and reshape(1, -1) one sample"
        )
    if matrix.size == 0:
        missing = "feature" if len(matrix) else "sample"
        raise ValueError(
            f"{who}: {name} has 0 {missing}(s) (shape={matrix.shape}) "
            "while a minimum of 1 is required."
        )
    _check_finite(who, matrix, name)
    return matrix


def check_array(who: str, data: Any, name: str = "X") -> NDArray[Any]:
    """Return `data` as finite numbers of any shape. An integer array, such as pixels, stays so."""
    if type(data) is np.ndarray and data.dtype.kind in "biu":
        return data
    array = _as_floats(who, data, name, None)
    _check_finite(who, array, name)
    return array


def check_weights(who: str, data: Any, rows: int) -> NDArray[np.float64] | None:
    """Return one float64 weight for each row, or None if there are no weights."""
    if data is None:
        return None
    weights = _as_floats(who, data, "sample_weight", np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(
            f"{who}: sample_weight must have shape ({rows},), but has shape {weights.shape}"
        )
    _check_finite(who, weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"{who}: sample_weight must not be negative, but holds {weights.min()}")
    if not weights.any():
        raise ValueError(f"{who}: sample_weight must have a positive entry, but all are zero")
    return weights


def column_names(data: Any) -> Names | None:
    """A data frame's column names, provided that they are all strings."""
    names = list(getattr(data, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return np.array(names, dtype=object)
    return None


def check_same_columns(who: str, fitted: Names | None, given: Names | None) -> None:
    """Refuse names that differ from those of the fit. Unnamed columns are taken in order."""
    if fitted is None or given is None or np.array_equal(fitted, given):
        return
    details = _list_names("Feature names unseen at fit time", set(given) - set(fitted))
    details += _list_names(
        "Feature names seen at fit time, yet now missing", set(fitted) - set(given)
    )
    if not details:
        details = (
            "Feature names must be in the same order as they were in fit.\n"
            f"That was {fitted}, but X has {given}"
        )
    raise ValueError(
        f"{who}: The feature names should match those that were passed during fit.\n{details}"
    )


def check_column_count(who: str, fitted: int, given: int) -> None:
    if given != fitted:
        raise ValueError(
            f"X has {given} features, but {who} is expecting {fitted} features as input"
        )


def _list_names(heading: str, names: set[str]) -> str:
    shown = sorted(names)
    if len(shown) > _MOST_NAMES_LISTED:
        shown[_MOST_NAMES_LISTED:] = ["..."]
    return "".join([f"{heading}:\n", *(f"- {name}\n" for name in shown)]) if names else ""


def _as_floats(who: str, data: Any, name: str, dtype: DTypeLike | None) -> NDArray[Any]:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        raise TypeError(f"{who}: sparse input is not supported; pass {name}.toarray()")
    if getattr(data, "requires_grad", False) is True:
        data = data.detach()
    try:
        array = _as_array(data)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind not in "biufO":
            raise ValueError(f"its dtype is {array.dtype}")
        if dtype is None:
            dtype = np.float32 if array.dtype.type is np.float32 else np.float64
        array = np.asarray(array, dtype, order="C")
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{who}: {name} must be an array of real numbers: {error}") from None
    return array if array.flags.aligned else array.copy()


def _as_array(data: Any) -> NDArray[Any]:
    """Like `np.asarray`, but with NaN for what a masked array or pandas marks as missing."""
    array = np.asarray(data)
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(data):
        return np.where(data.mask, np.nan, array)
    if array.dtype == object and hasattr(data, "isna"):
        return np.where(data.isna(), np.nan, array)
    return array


def _check_finite(who: str, array: NDArray[Any], name: str) -> None:
    if _core.all_finite(array):
        return
    place = np.unravel_index(np.isfinite(array).argmin(), array.shape)
    found = "NaN" if np.isnan(array[place]) else f"infinity, or a value beyond {array.dtype},"
    raise ValueError(
        f"{who}: {name} must be finite, but contains {found} at {[int(i) for i in place]}"
    )
