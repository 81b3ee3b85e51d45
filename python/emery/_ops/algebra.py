"""Products and distances that are composed from matmul."""

from __future__ import annotations

import math
from typing import Any

from emery import _core
from emery._core import Tensor
from emery._ops.reductions import norm
from emery._ops.shapes import broadcast_shapes, wrap_dim
from emery._tensor.attach import method
from emery._types import dtype
from emery.autograd.function import Function

__all__ = [
    "addmm",
    "addmv",
    "baddbmm",
    "cdist",
    "det",
    "inner",
    "inverse",
    "logdet",
    "outer",
    "tensordot",
]

_REALS = (dtype.float32, dtype.float64)


def _scaled_sum(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    if alpha != 1:
        product.mul_(alpha)
    # A beta of 0 ignores the input, even its NaNs.
    return product.add_(input, alpha=beta) if beta != 0 else product


@method
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta input + alpha mat1 mat2."""
    return _scaled_sum(input, _core.mm(mat1, mat2), beta, alpha)


@method
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta * input + alpha * (batch1 @ batch2), for batches of matrices."""
    return _scaled_sum(input, _core.bmm(batch1, batch2), beta, alpha)


@method
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix (n, m) of all products of the elements of vectors (n,) and (m,)."""
    if input.ndim != 1 or vec2.ndim != 1:
        raise RuntimeError(
            f"outer: needs two vectors, but got {tuple(input.shape)} and {tuple(vec2.shape)}"
        )
    return input.unsqueeze(1) * vec2


@method
def addmm_(
    self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm` in place."""
    return self.copy_(addmm(self, mat1, mat2, beta=beta, alpha=alpha))


@method
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta * input + alpha * (mat @ vec)."""
    return _scaled_sum(input, _core.mv(mat, vec), beta, alpha)


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sums products over the last `dims` of `a` and the first of `b`, or over two lists of dims."""
    left, right = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    left, right = (
        [wrap_dim("tensordot", d, x.ndim) for d in ds] for x, ds in ((a, left), (b, right))
    )
    summed = [a.size(d) for d in left]
    if summed != [b.size(d) for d in right]:
        raise RuntimeError(
            f"tensordot: dims {left} of {tuple(a.shape)} do not match {right} of {tuple(b.shape)}"
        )
    count = len(summed)
    a, b = a.movedim(left, range(-count, 0)), b.movedim(right, range(count))
    rows, columns, depth = a.shape[: a.ndim - count], b.shape[count:], b.shape[:count].numel()
    return (a.reshape(rows.numel(), depth) @ b.reshape(depth, columns.numel())).view(rows + columns)


@method
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sums products over the last dimension of both."""
    if not (input.ndim and other.ndim):
        return input * other
    return input @ other.t() if other.ndim <= 2 else tensordot(input, other, ([-1], [-1]))


@method
def inverse(input: Tensor) -> Tensor:
    """The inverse of each square matrix."""
    from emery import linalg

    return linalg.inv(input)


@method
def det(input: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    from emery import linalg

    return linalg.det(input)


@method
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, or NaN where that is negative."""
    from emery import linalg

    sign, logarithm = linalg.slogdet(input)
    return logarithm + sign.log()


def _distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    if x1.ndim > 2 and x2.ndim > 2:
        return _core.stack([_distances(a, b, p) for a, b in zip(x1, x2, strict=True)])
    rows = x1.flatten(0, -2).contiguous()
    distances = _core.minkowski_distances(rows.numpy(), x2.contiguous().numpy(), p)
    return _core.from_numpy(distances.reshape(*x1.shape[:-1], len(x2)))


class _EuclideanDistances(Function):
    @staticmethod
    def forward(ctx: Any, x1: Tensor, x2: Tensor) -> Tensor:
        distances = _distances(x1.detach(), x2.detach(), 2)
        ctx.save_for_backward(x1, x2, distances)
        return distances

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x1, x2, distances = ctx.saved_tensors
        same = distances == 0
        # Each sum is a difference of large terms, which centring and double precision make safe.
        weights = (grad / distances.masked_fill(same, 1)).masked_fill(same, 0).double()
        centre = x1.detach().mean(-2, True)
        a, b = x1.double() - centre, x2.double() - centre
        return a * weights.sum(-1, True) - weights @ b, b * weights.mT.sum(
            -1, True
        ) - weights.mT @ a


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | None = None) -> Tensor:
    """The p-norm distance from each row of `x1` (..., m, d) to each of `x2` (..., n, d).

    >>> emery.cdist(emery.tensor([[10000.0]]), emery.tensor([[10001.0]]))
    tensor([[1.]])
    """
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1) or p < 0:
        raise RuntimeError(
            f"cdist: needs rows of one length and p >= 0, but got {tuple(x1.shape)}, "
            f"{tuple(x2.shape)} and p = {p}"
        )
    if x1.dtype is not x2.dtype or x1.dtype not in _REALS:
        raise RuntimeError(
            f"cdist: needs two float32 or two float64 tensors, but got {x1.dtype} and {x2.dtype}"
        )
    if x2.ndim > 2:
        batch = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
        x1, x2 = x1.expand(*batch, -1, -1), x2.expand(*batch, -1, -1)
    # The kernel pays once a single call of it has more differences than a few other calls cost.
    differences = x1.numel() * x2.size(-2)
    if differences > 4000 * x2.shape[:-2].numel():
        if p == 2:
            return _EuclideanDistances.apply(x1, x2)  # type: ignore[no-any-return]
        if p in (1, math.inf) and not (x1.requires_grad or x2.requires_grad):
            return _distances(x1, x2, p)
    rows_at_once = max(1, 2**18 * x1.size(-2) // max(differences, 1))
    parts = [
        norm(rows.unsqueeze(-2) - x2.unsqueeze(-3), p, -1) for rows in x1.split(rows_at_once, -2)
    ]
    return parts[0] if len(parts) == 1 else _core.cat(parts, -2)
