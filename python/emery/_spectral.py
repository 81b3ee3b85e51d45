"""Eigenvalues and singular values, by LAPACK. Nothing here records a history."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._threads import one_blas_thread
from emery._types import dtype as DType

# LAPACK uses no threads on a matrix whose sides are shorter.
_THREADED_SIDE = 32
# NumPy works in float64 always. From this side on, float32 goes through SciPy, which does not.
_SINGLE_PRECISION_SIDE = 100
# From this many elements on, our QR repays its extra calls.
_LEAST_REDUCED = 1024
_REALS = (DType.float32, DType.float64)


def eigh(a: Tensor, with_vectors: bool = True) -> tuple[Tensor, ...]:
    """The values and perhaps the vectors, from the lower triangle; nothing if it is not finite."""
    matrices = _as_matrices("eigh", a)
    if a.size(-1) != a.size(-2):
        raise RuntimeError(f"linalg.eigh: needs square matrices, but the shape is {tuple(a.shape)}")
    if not (_core.all_finite(matrices) or np.isfinite(np.tril(matrices)).all()):
        return ()
    if _suits_scipy(matrices):
        return _each_by_scipy("eigh", matrices, eigvals_only=not with_vectors, driver="evd")
    return _all_by_numpy(np.linalg.eigh if with_vectors else np.linalg.eigvalsh, matrices)


def svd(a: Tensor, with_vectors: bool, complete: bool = False) -> tuple[Tensor, ...]:
    """(U, S, Vh) or (S,); nothing if the matrix is not finite."""
    matrices = _as_matrices("svd", a)
    m, n = matrices.shape[-2:]
    # LAPACK would also reduce an oblong matrix to a triangle first, but on one thread.
    if matrices.size >= _LEAST_REDUCED and not complete and max(m, n) >= 2 * min(m, n):
        *q, r = _core.linalg_qr(a if m > n else a.mT, with_vectors)
        found = svd(r if m > n else r.mT, with_vectors)
        if len(found) == 3:
            u, s, vh = found
            return (q[0] @ u, s, vh) if m > n else (u, s, vh @ q[0].mT)
        if found:
            return found
    if not _core.all_finite(matrices):
        return ()
    if _suits_scipy(matrices):
        return _each_by_scipy("svd", matrices, full_matrices=complete, compute_uv=with_vectors)
    return _all_by_numpy(np.linalg.svd, matrices, complete, with_vectors)


def _as_matrices(op: str, a: Tensor) -> np.ndarray[Any, Any]:
    if not isinstance(a, Tensor):
        raise TypeError(f"linalg.{op}: needs a tensor, but got {type(a).__name__}")
    if a.ndim < 2 or a.dtype not in _REALS:
        raise RuntimeError(
            f"linalg.{op}: needs float32 or float64 matrices, "
            f"but got {a.dtype} of shape {tuple(a.shape)}"
        )
    return a.detach().contiguous().numpy()


def _suits_scipy(matrices: Any) -> bool:
    is_large = matrices.size > 0 and min(matrices.shape[-2:]) >= _SINGLE_PRECISION_SIDE
    return bool(is_large and matrices.dtype == np.float32)


def _each_by_scipy(name: str, matrices: Any, **options: Any) -> tuple[Tensor, ...]:
    import scipy.linalg

    routine, batch = getattr(scipy.linalg, name), matrices.shape[:-2]
    with one_blas_thread():
        found = [routine(matrices[at], check_finite=False, **options) for at in np.ndindex(batch)]
    factors = zip(*found, strict=True) if isinstance(found[0], tuple) else [found]
    return tuple(_core.from_numpy(np.stack(x).reshape(batch + x[0].shape)) for x in factors)


def _all_by_numpy(routine: Callable[..., Any], matrices: Any, *options: bool) -> tuple[Tensor, ...]:
    if max(matrices.shape[-2:]) < _THREADED_SIDE:
        found = routine(matrices, *options)
    else:
        with one_blas_thread():
            found = routine(matrices, *options)
    return tuple(map(_core.from_numpy, found if isinstance(found, tuple) else [found]))
