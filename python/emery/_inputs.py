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
Matrix: TypeAlias = Any  # Floats, or a SciPy CSR matrix where one is allowed.
Names: TypeAlias = "NDArray[np.object_]"

_MOST_NAMES_LISTED = 5
_LEAST_NATIVE_COPY = 2**14
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def check_matrix(
    who: str,
    data: Any,
    name: str = "X",
    dtype: DTypeLike | None = None,
    *,
    allow_nan: bool = False,
    sparse: bool = False,
) -> Matrix:
    """Return `data` as a finite, row-major matrix that is not empty, copying only if needed.

    Without a `dtype`, float32 stays so and everything else becomes float64. If `sparse`, any SciPy
    format becomes CSR with valid, sorted and distinct indices, which may be int32 or int64.
    """
    is_matrix = type(data) is np.ndarray and data.ndim == 2 and data.size
    if is_matrix and _is_ready(data, dtype):  # The usual case, kept cheap for one-row predictions.
        _check_finite(who, data, name, allow_nan)
        return data
    if sparse and is_sparse(data):
        check_shape(who, data, name)
        return _as_csr(who, data, name, dtype, allow_nan)
    matrix = _as_floats(who, data, name, dtype)
    check_shape(who, matrix, name)
    _check_finite(who, matrix, name, allow_nan)
    return matrix


def as_operand(who: str, data: Any, dtype: DTypeLike | None = None) -> Matrix:
    """`check_matrix` of a sparse or dense X, without the pass that reads a usual one's values.

    The caller must find NaN and infinity in what it computes. CSR may repeat its indices and keep
    its own dtype, since `as_design` reads it as float64, and checks the indices' range.
    """
    if not is_sparse(data):
        matrix = _as_floats(who, data, "X", dtype)
    elif (
        data.format == "csr"
        and (data.indices.dtype, len(data.indptr)) == (np.int32, data.shape[0] + 1)
        and _is_ready(data.data, None)
    ):
        matrix = data
    else:
        return check_matrix(who, data, "X", dtype, sparse=True)
    check_shape(who, matrix)
    return matrix


def check_squares(who: str, matrix: Matrix, squares: Floats) -> None:
    """Refuse a matrix whose columns' sums of squares are not finite, and name the cause."""
    if not np.isfinite(squares).all():
        check_matrix(who, matrix, sparse=True)
        raise ValueError(f"{who}: X holds values whose squares overflow; rescale it")


def row_major(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`np.asarray(array, dtype, order="C")`, on all threads if that transposes or widens much."""
    if array.size >= _LEAST_NATIVE_COPY:
        if not array.flags.c_contiguous and _is_ready(array.T, None):
            array = _core.from_numpy(array).contiguous().numpy()
        if dtype is not None and np.dtype(dtype) == np.float64 and _is_ready(array, np.float32):
            array = _core.from_numpy(array).double().numpy()
    return np.asarray(array, dtype, order="C")


def is_sparse(data: Any) -> bool:
    if type(data) is np.ndarray:
        return False
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def as_native(points: Matrix) -> Any:
    """A checked matrix as `_core` takes it for k-means, SVMs and sparse distances."""
    if not is_sparse(points):
        return points
    kind: Any = _core.SparseFloats if points.dtype == np.float32 else _core.SparseDoubles
    columns = points.indices.astype(np.int32, copy=False)
    return kind(points.data, columns, points.indptr, points.shape[1])


def densified(data: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    return data.toarray() if is_sparse(data) else data


def detached(data: Any) -> Any:
    """`data` without a tensor's history, which NumPy would refuse."""
    return data.detach() if getattr(data, "requires_grad", False) is True else data


def check_dense(who: str, data: Any, name: str = "X") -> Any:
    """Refuse a sparse matrix, and return anything else ready for NumPy to convert."""
    if is_sparse(data):
        raise TypeError(f"{who}: sparse input is not supported; pass {name}.toarray()")
    return detached(data)


def with_values(matrix: Matrix, values: NDArray[Any]) -> Matrix:
    """A new CSR matrix that stores these values in the same places."""
    return type(matrix)((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def check_shape(who: str, matrix: Any, name: str = "X") -> None:
    """Refuse anything but two dimensions, neither of them empty."""
    shape = matrix.shape
    if len(shape) != 2:
        raise ValueError(
            f"{who}: {name} must have shape (samples, features), but has shape {shape}. "
            "Reshape your data: reshape(-1, 1) makes one feature, and reshape(1, -1) one sample"
        )
    if 0 in shape:
        missing = "feature" if shape[0] else "sample"
        raise ValueError(
            f"{who}: {name} has 0 {missing}(s) (shape={shape}) while a minimum of 1 is required."
        )


def check_not_negative(who: str, matrix: Matrix) -> None:
    values = matrix.data if is_sparse(matrix) else matrix
    if (least := np.fmin.reduce(values, axis=None, initial=0)) < 0:
        raise ValueError(f"Negative values in data passed to {who}: X holds {least}")


def check_targets(who: str, data: Any, rows: int, dtype: DTypeLike = np.float64) -> Floats:
    """Return regression targets as finite numbers, (rows,) or (rows, outputs)."""
    targets = _as_floats(who, data, "y", dtype)
    if targets.ndim not in (1, 2) or len(targets) != rows or not targets.size:
        raise ValueError(
            f"{who}: y must have one row for each of the {rows} samples, "
            f"but has shape {targets.shape}"
        )
    _check_finite(who, targets, "y")
    return targets


def check_array(who: str, data: Any, name: str = "X") -> NDArray[Any]:
    """Return `data` as finite numbers of any shape. An integer array, such as pixels, stays so."""
    if type(data) is np.ndarray and data.dtype.kind in "biu":
        return data
    array = _as_floats(who, data, name, None)
    _check_finite(who, array, name)
    return array


def check_weights(
    who: str, data: Any, rows: int, *, allow_all_zero: bool = False
) -> NDArray[np.float64] | None:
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
    if not (allow_all_zero or weights.any()):
        raise ValueError(f"{who}: sample_weight must have a positive entry, but all are zero")
    return weights


def column_names(data: Any) -> Names | None:
    """A data frame's column names as strings, unless none is one, as when they are numbered."""
    names = list(getattr(data, "columns", ()))
    if any(isinstance(name, str) for name in names):
        return np.array([str(name) for name in names], dtype=object)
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


def _as_csr(who: str, data: Any, name: str, dtype: DTypeLike | None, allow_nan: bool) -> Matrix:
    matrix = data.tocsr()
    starts, columns = matrix.indptr, matrix.indices
    # SciPy does not check the arrays that a matrix is built from, and C++ will index with them.
    if (
        (starts[0], starts[-1]) != (0, len(columns))
        or (len(starts), len(matrix.data)) != (matrix.shape[0] + 1, len(columns))
        or (starts[1:] < starts[:-1]).any()
        or columns.view(f"u{columns.itemsize}").max(initial=0) >= matrix.shape[1]
    ):
        raise ValueError(f"{who}: the indices of the sparse {name} do not fit {matrix.shape}")
    values = _as_floats(who, matrix.data, name, dtype)
    if values is not matrix.data or not matrix.has_canonical_format:
        matrix = type(matrix)((values, columns, starts), matrix.shape, copy=True)
        matrix.sum_duplicates()
    _check_finite(who, matrix.data, f"{name}.data", allow_nan)
    return matrix


def _is_ready(array: NDArray[Any], dtype: DTypeLike | None) -> bool:
    """Whether native code can read the array as it is."""
    flags = array.flags
    has_dtype = array.dtype in _FLOATS if dtype is None else array.dtype == dtype
    return has_dtype and flags.c_contiguous and flags.aligned


def _as_floats(who: str, data: Any, name: str, dtype: DTypeLike | None) -> NDArray[Any]:
    if type(data) is np.ndarray and _is_ready(data, dtype):
        return data
    data = check_dense(who, data, name)
    try:
        array = _as_array(data)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind not in "biufO":
            raise ValueError(f"its dtype is {array.dtype}")
        if dtype is None:
            dtype = np.float32 if array.dtype.type is np.float32 else np.float64
        array = row_major(array, dtype)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        message = f"{who}: {name} must be an array of real numbers: {error}"
        raise kind(message + _suggest_encoding(data)) from None
    return array if array.flags.aligned else array.copy()


def _suggest_encoding(data: Any) -> str:
    if not hasattr(data, "select_dtypes"):
        return ""
    names = data.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    return f"; encode or drop the columns {names}" if names else ""


def _as_array(data: Any) -> NDArray[Any]:
    """Like `np.asarray`, but with NaN for what a masked array or pandas marks as missing."""
    array = np.asarray(data)
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(data):
        return np.where(data.mask, np.nan, array)
    if array.dtype == object and hasattr(data, "isna"):
        return np.where(data.isna(), np.nan, array)
    return array


def _check_finite(who: str, array: NDArray[Any], name: str, allow_nan: bool = False) -> None:
    if array.dtype.kind in "biu" or _core.all_finite(array):
        return
    refused = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if not refused.any():
        return
    place = np.unravel_index(refused.argmax(), array.shape)
    found = "NaN" if np.isnan(array[place]) else f"infinity, or a value beyond {array.dtype},"
    raise ValueError(
        f"{who}: {name} must be finite, but contains {found} at {[int(i) for i in place]}"
    )
