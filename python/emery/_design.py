"""What linear models and naive Bayes share: native matrices, their moments, and probabilities."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, row_major

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery._labels import Codes

Doubles: TypeAlias = "NDArray[np.float64]"

_LEAST_VALUES_TO_SKIP = 2**20
_SAMPLED_ROWS = 200


def as_design(X: Matrix) -> _core.Design:
    """Wrap an array or a CSR matrix."""
    if isinstance(X, np.ndarray):
        return _core.dense_design(X)
    return _core.sparse_design(row_major(X.data, np.float64), X.indices, X.indptr, X.shape[1])


def column_moments(
    X: Matrix,
    weights: Doubles,
    codes: Codes | None = None,
    groups: int = 1,
    targets: Doubles | None = None,
) -> tuple[Doubles, ...]:
    """The weighted means and variances, (groups, features), of the rows that share each code.

    Dense rows are measured from one of their group, so an offset costs no digits and a constant
    column has no variance at all. If they have no codes, `targets` asks the same pass for the
    columns' covariances with those, as a third result.
    """
    origins = np.zeros((groups, X.shape[1]))
    if isinstance(X, np.ndarray):
        if codes is None:
            origins[0] = X[weights.argmax()]
        else:
            counted = weights.nonzero()[0]
            members = np.full(groups, -1)
            members[codes[counted]] = counted
            origins[members >= 0] = X[members[members >= 0]]
    totals = weights.sum() if codes is None else np.bincount(codes, weights, groups)[:, None]
    sums = as_design(X).column_sums(weights, origins, codes, targets)
    shifts, squares, *products = sums / (totals + (totals == 0))
    means, variances = origins + shifts, np.maximum(squares - shifts * shifts, 0)
    if codes is None and not isinstance(X, np.ndarray):
        # A column that varies so little about its mean is stored in full already.
        (full,) = np.nonzero(variances[0] < 1e-4 * squares[0])
        if len(full):
            means[:, full], variances[:, full] = column_moments(X[:, full].toarray(), weights)
    if targets is None:
        return means, variances
    return means, variances, products[0] - shifts * ((weights * targets).sum() / totals)


def centred_gram(
    X: Floats, means: Doubles, variances: Doubles, weights: Doubles | None = None
) -> Doubles:
    """The weighted `(X - means).T @ (X - means)`, from products in the precision of X.

    `means` must be the weighted means, or all zero.
    """
    origin = means.astype(X.dtype)
    if X.size >= _LEAST_VALUES_TO_SKIP:
        # The kernel skips zeros, which centring would destroy. A column that is often zero has a
        # mean close to its spread or below, and loses only a bit or two by staying as it is.
        often_zero = (X[:: max(len(X) // _SAMPLED_ROWS, 1)] == 0).mean(axis=0) > 0.2
        origin[often_zero & (means * means <= 3 * variances)] = 0
    gram = as_design(X).gram(origin, weights)
    if (shift := means - origin).any():
        shift *= np.sqrt(len(X) if weights is None else weights.sum())
        _core.from_numpy(gram).addmm_(*map(_core.from_numpy, (-shift[:, None], shift[None])))
    return gram


def softmax(scores: Floats) -> Floats:
    return _core.softmax(_core.from_numpy(scores), 1).numpy()


def log_softmax(scores: Floats) -> Floats:
    return _core.log_softmax(_core.from_numpy(scores), 1).numpy()
