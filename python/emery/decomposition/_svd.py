"""Leading singular values and axes, by the cheapest route that keeps the digits the data hold.

Iterations and Gram matrices square the condition number. Each route therefore estimates its own
error, and yields to the next if a wanted value is in doubt: iterations, a Gram matrix in the data's
precision, one in float64, one of the data turned to those rough axes, and last QR.
"""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, NamedTuple

import numpy as np

from emery import _sklearn
from emery._design import Doubles, as_design
from emery._inputs import Floats
from emery._memory import check_fits
from emery._parameters import Seed, make_random_state
from emery._threads import one_blas_thread
from emery.decomposition import _eigen
from emery.decomposition._eigen import EPSILON, Pairs
from emery.decomposition._tall import Tall, project, transpose
from emery.exceptions import ConvergenceWarning

# Up to this size a factorisation takes seconds, even of sparse data.
_MOST_SPARSE_FALLBACK = 2000
# The arrays of the Gram matrix's size that LAPACK needs at once.
_GRAM_COPIES = 5
# Smaller blocks need fewer products, and a sparse one gains little beyond one SIMD vector.
_SPARSE_BLOCK = 4
# Of unit columns. Their Gram matrix then costs no more than three digits.
_LEAST_ROTATED_EIGENVALUE = 1e-3


class Plan(NamedTuple):
    """What a solver may do, where that is cheaper than a Gram matrix."""

    iterates: bool = False
    steps: int | None = None  # Of subspace iteration; None iterates until `tol` is met.
    oversamples: int = 10
    tol: float = 0
    seed: Seed = None


def trusted_share(dtype: Any) -> float:
    """The relative error that is allowed in a variance."""
    return 1e-4 if dtype == np.float32 else 1e-9


def leading_axes(Y: Tall, count: int, plan: Plan) -> tuple[Doubles, Floats]:
    """The squares of the largest singular values of the centred X, and its axes as rows."""
    if not count:
        return np.zeros(0), np.zeros((0, Y.X.shape[1]), Y.X.dtype)
    with one_blas_thread():
        found = _by_iterations(Y, count, plan) if iterates(Y, count, plan) else None
        rough = found is not None
        if found := found or _by_gram(Y, count) or _by_rotation(Y, count):
            squares, axes = found[0], _feature_axes(Y, *found, rough) if Y.turned else found[1]
    if not found:
        squares, axes = _by_triangle(Y, count)
    # Projections read the transpose row by row.
    return squares, transpose((axes * _eigen.largest_signs(axes)).astype(Y.X.dtype, copy=False)).T


def iterates(Y: Tall, count: int, plan: Plan) -> bool:
    """Whether iterations are allowed, and likely to cost less than a Gram matrix."""
    if not (plan.iterates and Y.fits_precision()):
        return False
    if plan.steps is None:
        vectors = _eigen.krylov_products(count)
    else:
        vectors = (plan.steps + 1) * (count + plan.oversamples)
    # A dense Gram matrix costs a quarter of what its columns would as products, and runs faster.
    return bool(Y.size >= (6 if Y.dense else 1) * vectors)


def _by_iterations(Y: Tall, count: int, plan: Plan) -> Pairs | None:
    random = make_random_state(plan.seed)
    if plan.steps is None:
        tol = max(plan.tol, _eigen.full_accuracy(Y.X.dtype))
        block = _eigen.DENSE_BLOCK if Y.dense else _SPARSE_BLOCK
        pairs, converged = _eigen.by_krylov(
            Y.gram_times, Y.size, count, tol, random, 10 * Y.size, block
        )
    else:
        start = random.uniform(-1, 1, (count + plan.oversamples, Y.size))
        pairs, converged = _eigen.by_powers(Y.gram_times, start, count, plan.steps), True
    values, vectors = pairs
    if converged and values[-1] > (1e-5 if Y.single else 1e-8) * values[0]:
        return pairs
    if Y.dense or Y.size <= _MOST_SPARSE_FALLBACK:
        return None
    if not converged:
        message = f"{Y.who}: the iterations did not converge; raise tol"
        warnings.warn(_sklearn.make_exception(ConvergenceWarning, message), stacklevel=5)
    return np.where(values > 16 * EPSILON * values[0], values, 0), vectors


def _by_gram(Y: Tall, count: int) -> Pairs | None:
    check_fits(Y.who, f"the {Y.size:,} x {Y.size:,} eigenproblem", _GRAM_COPIES * 8 * Y.size**2)
    found = None
    if Y.fits_precision():
        found = _from_gram(Y, Y.gram, count, np.float32 if Y.single else np.float64)
    if not found and Y.single:
        found = _from_gram(Y, Y.double_gram, count, np.float64)
    return found


def _from_gram(Y: Tall, gram: Doubles, count: int, precision: Any) -> Pairs | None:
    diagonal = np.maximum(gram.diagonal(), 0) if Y.turned else Y.squares
    live = diagonal > 0
    solved = min(count, int(live.sum()))
    values, vectors = np.zeros(count), np.zeros((count, Y.size))
    # Constant columns come last, each as an axis of its own.
    vectors[np.arange(solved, count), np.flatnonzero(~live)[: count - solved]] = 1
    if not solved:
        return values, vectors
    part = gram if live.all() else gram[np.ix_(live, live)]
    values[:solved], vectors[:solved, live] = _eigen.of_matrix(
        part, solved, _eigen.full_accuracy(Y.X.dtype)
    )
    # The solver errs in proportion to the largest eigenvalue, unless it works on a Cholesky factor.
    error = EPSILON * values[0]
    if error > trusted_share(Y.X.dtype) / 2 * values[solved - 1] and _has_spare_rows(Y):
        with contextlib.suppress(np.linalg.LinAlgError):
            factor: Any = np.linalg.cholesky(part).T
            values[:solved], vectors[:solved, live] = _from_factor(Y, factor, solved)
            error = 0
    # An entry errs in proportion to its two columns.
    scales = np.einsum("ij,ij,j->i", vectors[:solved], vectors[:solved], diagonal)
    errors = 2 * np.finfo(precision).eps * scales + error
    (doubtful,) = np.nonzero(errors > trusted_share(Y.X.dtype) * values[:solved])
    if not len(doubtful):
        return values, vectors
    # A Gram matrix cannot tell a small singular value from none, but the data can.
    squares = _squared_lengths(Y, vectors[doubtful])
    floors = float(np.finfo(Y.X.dtype).eps) ** 1.6 * scales[doubtful]
    if Y.turned:  # Rows take their scale from the largest features, which could hide small ones.
        floors *= min(1, 1e4 * Y.squares[Y.squares > 0].min() / Y.squares.max())
    null = squares <= floors
    if Y.turned and Y.centre.any() and solved == Y.size and len(doubtful) == 1:
        null[:] = True  # Centring always costs the rows one dimension.
    if not null.all():
        return None
    values[doubtful] = 0
    order = np.argsort(-values, kind="stable")
    return values[order], vectors[order]


def _has_spare_rows(Y: Tall) -> bool:
    """Whether the features' Gram matrix can have full rank. Centring takes a dimension away."""
    return not Y.turned and Y.length > Y.size


def _squared_lengths(Y: Tall, vectors: Doubles) -> Any:
    """Those of `Y @ vector`, a few at a time, since the products are long."""
    images = (Y.times(transpose(vectors[i : i + 32])) for i in range(0, len(vectors), 32))
    return np.concatenate([np.einsum("ij,ij->j", x, x, dtype=np.float64) for x in images])


def _feature_axes(Y: Tall, squares: Doubles, vectors: Doubles, rough: bool) -> Floats:
    """The axes of wide data, from its left singular vectors, which may be `rough`."""
    rank = int(np.count_nonzero(squares))
    axes: Floats = transpose(Y.times(transpose(vectors[:rank] / np.sqrt(squares[:rank, None]))))
    # The images of small components carry the rounding of large ones.
    if rank and (rough or squares[rank - 1] < 1e-4 * squares[0]):
        axes = _eigen.orthonormal(axes.astype(np.float64, copy=False))
    else:
        lengths = np.sqrt(np.einsum("ij,ij->i", axes, axes, dtype=np.float64))
        axes /= lengths[:, None].astype(axes.dtype)
    if rank == len(squares):
        return axes
    random = np.random.RandomState(0)
    start = random.uniform(-1, 1, (len(squares) - rank, Y.length))
    others = _eigen.extend(axes.astype(np.float64, copy=False), start, random)
    return np.vstack([axes, others], dtype=axes.dtype)


def _by_rotation(Y: Tall, count: int) -> Pairs | None:
    """As accurate as QR, at the speed of products.

    Turned to the Gram matrix's eigenvectors, the scaled columns are nearly orthogonal however short
    some are, and a second Gram matrix then loses nothing.
    """
    if not (_has_spare_rows(Y) and Y.fits_precision()):
        return None
    scales = np.sqrt(Y.squares + (Y.squares == 0))
    rough = Y.double_gram if Y.single else Y.gram
    rotation = np.linalg.eigh(rough / scales / scales[:, None])[1]
    axes, origin = rotation.T / scales, np.zeros(Y.size)
    gram = np.zeros_like(rough)
    for block in Y.blocks(np.float64):
        gram += as_design(project(block, axes)).gram(origin, None)
    lengths = np.sqrt(gram.diagonal())
    units = lengths + (lengths == 0)
    cosines = gram / units / units[:, None]
    np.fill_diagonal(cosines, 1)
    values, vectors = np.linalg.eigh(cosines)
    if values[0] < _LEAST_ROTATED_EIGENVALUE:
        return None
    root = (vectors * np.sqrt(values)).T * lengths
    return _from_factor(Y, _eigen.product(root, rotation.T) * scales, count)


def _by_triangle(Y: Tall, count: int) -> Pairs:
    """QR a block at a time, which keeps the digits of each feature whatever its scale."""
    from scipy.linalg import qr

    with one_blas_thread():
        factor: Any = np.empty((0, Y.size))
        for block in Y.blocks(np.float64, largest_first=True):
            stack = np.vstack([factor, block])
            if Y.turned:  # Small rows keep their digits only if the columns are pivoted.
                triangle, pivots = qr(stack, mode="raw", pivoting=True)[1:]
                factor = triangle[:, np.argsort(pivots)]
            else:
                factor = np.linalg.qr(stack, mode="r")
        squares, vectors = _from_factor(Y, factor, count)
        if Y.turned:
            # Each image is tainted by the larger ones, which QR takes out.
            order = np.argsort(-Y.squares)
            blocks = Y.blocks(np.float64, largest_first=True)
            images = np.vstack([as_design(block).project(vectors.T) for block in blocks])
            vectors = np.linalg.qr(images)[0][np.argsort(order)].T
    return squares, vectors


def _from_factor(Y: Tall, factor: Doubles, count: int) -> Pairs:
    """The eigenpairs of `factor.T @ factor`, which is not formed."""
    failed = True
    if Y.squares.max() > 1e8 * Y.squares[Y.squares > 0].min():
        from scipy.linalg import lapack

        # Jacobi's method is slower, but finds small values to full relative accuracy.
        with one_blas_thread():
            values, _, right, work, _, failed = lapack.dgejsv(factor, joba=2, jobu=0, jobv=0)
        values, vectors = values * work[0] / work[1], right.T
    if failed:
        _, values, vectors = np.linalg.svd(factor)
    return values[:count] ** 2, vectors[:count].copy()
