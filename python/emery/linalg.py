"""Norms, linear systems and inverses. Systems are solved by NumPy's LAPACK."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._ops import reductions
from emery._ops.shapes import as_ints
from emery._tensor.attach import numpy_keywords
from emery._types import Ints
from emery._types import dtype as DType
from emery.autograd.function import Function, once_differentiable

__all__ = ["LinAlgError", "inv", "matrix_norm", "norm", "solve", "vector_norm"]


class LinAlgError(RuntimeError):
    """A matrix is singular."""


@functools.cache
def _blas_threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _lapack(op: str, routine: Callable[..., Any], *tensors: Tensor, **options: Any) -> Any:
    arrays = [x.detach().numpy() for x in tensors]
    try:
        if max(max(array.shape[-2:]) for array in arrays) < 32:
            return routine(*arrays, **options)
        # LAPACK's last bits depend on its thread count, and its workers would fight ours.
        with _blas_threads().limit(limits=1):
            return routine(*arrays, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{op}: {error}") from None


def _check_square(op: str, matrices: Tensor) -> None:
    if matrices.ndim < 2 or matrices.size(-1) != matrices.size(-2):
        raise RuntimeError(
            f"linalg.{op}: needs square matrices, but the shape is {tuple(matrices.shape)}"
        )
    if matrices.dtype not in (DType.float32, DType.float64):
        raise RuntimeError(f"linalg.{op}: needs float32 or float64, but got {matrices.dtype}")


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        x = _core.from_numpy(_lapack("solve", np.linalg.solve, a, b))
        ctx.save_for_backward(a, x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, x = ctx.saved_tensors
        grad_b = _Solve.apply(a.mT, grad)
        return -grad_b @ x.mT, grad_b


class _Invert(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        inverse = _core.from_numpy(_lapack("inv", np.linalg.inv, a))
        ctx.save_for_backward(inverse)
        return inverse

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        transposed: Tensor = ctx.saved_tensors[0].mT
        return -transposed @ grad @ transposed


class _SingularValues(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        u, values, vh = map(
            _core.from_numpy, _lapack("norm", np.linalg.svd, a, full_matrices=False)
        )
        ctx.save_for_backward(u, vh)
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        u, vh = ctx.saved_tensors
        return _core.matmul(u * grad.unsqueeze(-2), vh)


def solve(A: Tensor, B: Tensor) -> Tensor:
    """The X for which A X = B. A is (..., n, n); B is (..., n, k), or vectors (..., n).

    >>> emery.linalg.solve(2 * emery.eye(2), emery.tensor([2.0, 6.0]))
    tensor([1., 3.])
    """
    _check_square("solve", A)
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _solve_matrices(A, B.unsqueeze(-1)).squeeze(-1)
    return _solve_matrices(A, B)


def _solve_matrices(a: Tensor, b: Tensor) -> Tensor:
    if b.ndim < 2 or b.size(-2) != a.size(-1) or a.dtype is not b.dtype:
        raise RuntimeError(
            f"linalg.solve: {a.dtype} {tuple(a.shape)} and {b.dtype} {tuple(b.shape)} do not make "
            "a system"
        )
    return _Solve.apply(a, b)  # type: ignore[no-any-return]


def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix (..., n, n)."""
    _check_square("inv", A)
    return _Invert.apply(A)  # type: ignore[no-any-return]


@numpy_keywords
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    return reductions.norm(x, ord, dim, keepdim, dtype=dtype)


@numpy_keywords
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Ints = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The Frobenius, nuclear ("nuc"), or induced (1, 2, inf, or their negatives) norm."""
    x, dims = A if dtype is None else A.to(dtype), as_ints(dim)
    if x.ndim < 2 or len(dims) != 2:
        raise RuntimeError(
            f"linalg.matrix_norm: the dims {dims} name no matrix in the shape {tuple(x.shape)}"
        )
    if ord == "fro":
        return _core.euclidean_norm(x, dims, keepdim)
    matrices = x.movedim(dims, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = _SingularValues.apply(matrices)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = reductions.norm(matrices, 1, -2 if ord in (1, -1) else -1)
    else:
        raise RuntimeError(f"linalg.matrix_norm: ord cannot be {ord!r}")
    result: Tensor = (
        sizes.sum(-1) if isinstance(ord, str) else sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    )
    return result[..., None, None].movedim((-2, -1), dims) if keepdim else result


@numpy_keywords
def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`matrix_norm` if an `ord` is given for two dimensions, and otherwise `vector_norm`."""
    count = A.ndim if dim is None else len(as_ints(dim))
    if ord is None:
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    if count == 2 or isinstance(ord, str):
        return matrix_norm(A, ord, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    if count > 2:
        raise RuntimeError(f"linalg.norm: with an ord it needs 1 or 2 dimensions, but got {count}")
    return vector_norm(A, ord, dim, keepdim, dtype=dtype)
