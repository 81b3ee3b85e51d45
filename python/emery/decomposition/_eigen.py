"""The largest eigenvalues of a symmetric operator, in falling order, and their vectors as rows.

Long products run on our kernels and small factorisations on LAPACK: use one BLAS thread.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery import _core
from emery._design import Doubles
from emery._inputs import Floats
from emery._threads import one_blas_thread

if TYPE_CHECKING:
    from numpy.typing import NDArray

Operator: TypeAlias = "Callable[[Doubles], Doubles]"  # Maps each row to its image.
Pairs: TypeAlias = "tuple[Doubles, Doubles]"

EPSILON = float(np.finfo(np.float64).eps)
# Reading a matrix costs about as much as multiplying it by this many vectors.
DENSE_BLOCK = 8


def product(a: Floats, b: Floats) -> NDArray[Any]:
    return _core.matmul(_core.from_numpy(a), _core.from_numpy(b)).numpy()


def largest_signs(rows: Floats) -> Any:
    """The factors that make each row's largest entry positive, as a column."""
    return np.where(rows.max(axis=1) < -rows.min(axis=1), -1, 1).astype(rows.dtype)[:, None]


def full_accuracy(dtype: Any) -> float:
    """The residual, as a share of its eigenvalue, that data of this type cannot tell from none."""
    return 1e-7 if dtype == np.float32 else 1e-13


def krylov_products(count: int) -> int:
    """About how many vectors Krylov iterations multiply to find `count`, on a flat spectrum."""
    return 10 * count + 200


def of_matrix(matrix: Floats, count: int, tol: float) -> Pairs:
    """By Krylov iterations while they cost less than LAPACK's reduction, and otherwise by that."""
    size = len(matrix)
    if size >= krylov_products(count):

        def apply(rows: Doubles) -> Any:
            return product(matrix, rows.T.astype(matrix.dtype)).T.astype(np.float64, order="C")

        pairs, converged = by_krylov(apply, size, count, tol, np.random.RandomState(0), size)
        if converged:
            return pairs
    if size > 100 and 5 * count < size:
        from scipy.linalg import eigh

        with one_blas_thread():  # SciPy's own may only just have loaded.
            values, vectors = eigh(matrix.T, subset_by_index=(size - count, size - 1))
        if len(values) == count:  # Bisection can lose its count among equal eigenvalues.
            return values[::-1], np.ascontiguousarray(vectors.T[::-1])
    return _by_lapack(matrix, count)


def by_krylov(
    apply: Operator,
    size: int,
    count: int,
    tol: float,
    random: np.random.RandomState,
    most_products: int,
    block: int = DENSE_BLOCK,
) -> tuple[Pairs, bool]:
    """Block Lanczos with thick restarts, and whether each residual fell to `tol` of its value."""
    capacity = min(5 * count + 16 * block, size - block)
    basis, projected = np.empty((capacity, size)), np.zeros((capacity, capacity))
    fresh = extend(basis[:0], random.uniform(-1, 1, (block, size)), random)
    coupled, used, products, next_check = 0, 0, 0, 4 * count + 3 * block
    while True:
        new = slice(used, used + block)
        used, products = used + block, products + block
        basis[new] = fresh
        rest = apply(fresh)
        # But for rounding, which `extend` removes, the images meet only the last two blocks.
        projected[new, :coupled] = 0
        projected[new, coupled:used] = overlap = product(rest, basis[coupled:used].T)
        rest -= product(overlap, basis[coupled:used])
        coupled = new.start
        full = used + block > capacity
        if full or used >= next_check:
            values, mixes = _by_lapack(projected[:used, :used], min(used, 2 * count + block))
            # Only the newest block's images reach outside the basis.
            residuals = np.linalg.norm(product(mixes[:count, new], rest), axis=1)
            enough = np.maximum(tol * np.abs(values[:count]), EPSILON * np.abs(values).max())
            converged = bool((residuals <= enough).all())
            if converged or products >= most_products:
                break
            next_check = used + max(2 * block, used // 4)
        fresh = extend(basis[:used], rest, random)
        if full:
            basis[: len(values)] = product(mixes, basis[:used])
            coupled, used = 0, len(values)
            projected[:used, :used] = np.diag(values)
            next_check = (used + capacity) // 2
    # A block finds no more copies of one eigenvalue than it has rows.
    if converged and block < count:
        spans = values[: count - block] - values[block - 1 : count - 1]
        if (spans <= 100 * enough[: count - block]).any():
            return by_krylov(apply, size, count, tol, random, most_products, count)
    return (values[:count], product(mixes[:count], basis[:used])), converged


def by_powers(apply: Operator, start: Doubles, count: int, steps: int) -> Pairs:
    """Subspace iteration on an operator with no negative eigenvalue (Halko and others, 2011).

    The last images give a Nystrom approximation, which is worth half a step more.
    """
    basis = start if steps else orthonormal(start)
    for _ in range(steps):
        basis = orthonormal(apply(basis))
    images = apply(basis)
    values, mixes = _by_lapack(product(images, basis.T), len(basis))
    kept = values > len(values) * EPSILON * values[0]
    if kept.sum() < count:
        return np.where(kept, values, 0)[:count], product(mixes[:count], basis)
    roots = product(mixes[kept] / np.sqrt(values[kept, None]), images)
    values, mixes = _by_lapack(product(roots, roots.T), count)
    return values, orthonormal(product(mixes, roots))


def extend(basis: Doubles, rows: Doubles, random: np.random.RandomState) -> Doubles:
    """Orthonormal rows for what `rows` add to the basis, with random ones where that is nothing."""
    while True:
        rows = orthonormal(rows)
        if not len(basis):
            return orthonormal(rows)
        overlap = product(rows, basis.T)
        rows -= product(overlap, basis)
        if (overlap * overlap).sum() < 0.25:
            return orthonormal(rows)
        rows += EPSILON / rows.shape[1] ** 0.5 * random.uniform(-1, 1, rows.shape)


def orthonormal(rows: Doubles) -> Doubles:
    """Gram-Schmidt by Cholesky, which is good to 1e-6 or better, and exact when it is repeated."""
    gram = product(rows, rows.T)
    lengths = np.sqrt(gram.diagonal())
    if lengths.min() > 1e-150 and lengths.max() < 1e150:
        with contextlib.suppress(np.linalg.LinAlgError):
            inverse = np.linalg.inv(np.linalg.cholesky(gram / lengths / lengths[:, None]))
            if np.abs(inverse).max() < 1e4:
                return product(inverse / lengths, rows)
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)


def _by_lapack(lower: Floats, count: int) -> Pairs:
    values, vectors = np.linalg.eigh(lower)
    return values[::-1][:count], vectors.T[::-1][:count].copy()
