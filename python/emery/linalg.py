"""Norms, linear systems and factorisations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from emery import _core, _spectral
from emery._core import Tensor
from emery._ops import reductions
from emery._ops.shapes import as_ints
from emery._tensor.attach import numpy_keywords
from emery._types import Ints, finfo
from emery._types import dtype as DType
from emery.autograd.function import Function

__all__ = [
    "LinAlgError",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_norm",
    "matrix_rank",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "vector_norm",
]


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive definite, or not finite."""


Factors = tuple[Tensor, ...]
_NOT_FINITE = "the matrix has elements that are not finite"
_FAILURES = {
    "solve": "the matrix is singular",
    "inv": "the matrix is singular",
    "cholesky": "the matrix is not positive definite",
    "eigh": _NOT_FINITE,
    "svd": _NOT_FINITE,
}
_BY_LAPACK: dict[str, Callable[..., Factors]] = {"eigh": _spectral.eigh, "svd": _spectral.svd}


def _compute(op: str, *arguments: Any) -> Factors:
    factors: Factors = (_BY_LAPACK.get(op) or getattr(_core, f"linalg_{op}"))(*arguments)
    if not factors:
        raise LinAlgError(f"linalg.{op}: {_FAILURES[op]}")
    return factors


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        (x,) = _compute("solve", a, b)
        ctx.save_for_backward(a, x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor]:
        a, x = ctx.saved_tensors
        grad_b = _solve_matrices(a.mT, grad)
        return -grad_b @ x.mT if ctx.needs_input_grad[0] else None, grad_b


def _solve_matrices(a: Tensor, b: Tensor) -> Tensor:
    if a.requires_grad or b.requires_grad:
        return _Solve.apply(a, b)  # type: ignore[no-any-return]
    return _compute("solve", a, b)[0]


class _Factorise(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, op: str, rule: Any, options: tuple[bool, ...]) -> Factors:
        factors = _compute(op, a, *options)
        ctx.rule = rule
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(a, *factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        return ctx.rule(*ctx.saved_tensors, *grads), None, None, None


def _factorise(op: str, rule: Callable[..., Any], a: Tensor, *options: bool) -> Factors:
    """The gradient is `rule(a, *factors, *grads)`, where the grad of an unused factor is None."""
    return _Factorise.apply(a, op, rule, options) if a.requires_grad else _compute(op, a, *options)


def _inv_gradient(a: Tensor, inverse: Tensor, grad: Tensor) -> Tensor:
    return -inverse.mT @ grad @ inverse.mT


def _det_gradient(a: Tensor, determinant: Tensor, grad: Tensor) -> Tensor:
    return (grad * determinant)[..., None, None] * inv(a).mT


def _symmetric(x: Tensor) -> Tensor:
    return (x + x.mT) / 2


def _cholesky_gradient(a: Tensor, lower: Tensor, grad: Tensor) -> Tensor:
    product, inverse = lower.mT @ grad, inv(lower)
    return _symmetric(inverse.mT @ (product.tril() + product.tril(-1)) @ inverse) / 2


def _slogdet_gradient(a: Tensor, sign: Tensor, size: Tensor, _: Any, grad: Tensor | None) -> Any:
    return None if grad is None else grad[..., None, None] * inv(a).mT


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """x[i, j] / (values[j] - values[i]) off the diagonal, and zero on it."""
    diagonal = _core.ones(values.size(-1), dtype=DType.bool).diag()
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(diagonal, 1)
    return (x / gaps).masked_fill(diagonal, 0)


def _eigh_gradient(
    a: Tensor, values: Tensor, vectors: Tensor, of_values: Tensor | None, of_vectors: Tensor | None
) -> Tensor:
    middle = _core.zeros_like(a) if of_values is None else of_values.diag_embed()
    if of_vectors is not None:
        middle = middle + _symmetric(_over_gaps(vectors.mT @ of_vectors, values))
    return vectors @ middle @ vectors.mT


def _svd_gradient(a: Tensor, u: Tensor, s: Tensor, vh: Tensor, *grads: Tensor | None) -> Tensor:
    count, sizes = s.size(-1), s.unsqueeze(-2)

    def through_vectors(near: Tensor, far: Tensor, grad: Tensor) -> Tensor:
        near, far, grad = near[..., :count], far[..., :count], grad[..., :count]
        overlap = near.mT @ grad
        result = near @ (_over_gaps(overlap - overlap.mT, s.square()) * sizes)
        if near.size(-2) > count:
            result = result + (grad - near @ overlap) / sizes
        return result @ far.mT

    of_u, of_s, of_vh = grads
    total = _core.zeros_like(a)
    if of_s is not None:
        total = total + (u[..., :count] * of_s.unsqueeze(-2)) @ vh[..., :count, :]
    if of_u is not None:
        total = total + through_vectors(u, vh.mT, of_u)
    return total if of_vh is None else total + through_vectors(vh.mT, u, of_vh.mT).mT


def _qr_gradient(
    a: Tensor, q: Tensor, r: Tensor, of_q: Tensor | None, of_r: Tensor | None
) -> Tensor:
    if r.size(-1) != r.size(-2):
        raise NotImplementedError("linalg.qr: there is a gradient only where R is square")
    of_q = _core.zeros_like(q) if of_q is None else of_q
    m = -of_q.mT @ q if of_r is None else r @ of_r.mT - of_q.mT @ q
    return (of_q + q @ (m.tril() + m.tril(-1).mT)) @ inv(r).mT


class SignAndLogarithm(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class Eigensystem(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L for which L L' = A, or its transpose."""
    (lower,) = _factorise("cholesky", _cholesky_gradient, A)
    return lower.mT if upper else lower


def slogdet(A: Tensor) -> SignAndLogarithm:
    """The sign of the determinant, and the logarithm of its size."""
    return SignAndLogarithm(*_factorise("slogdet", _slogdet_gradient, A))


def det(A: Tensor) -> Tensor:
    """The determinant. Its gradient needs an invertible matrix."""
    return _factorise("det", _det_gradient, A)[0]


def _as_lower(A: Tensor, triangle: str) -> Tensor:
    if triangle.upper() not in ("L", "U"):
        raise RuntimeError(f"linalg.eigh: UPLO must be 'L' or 'U', but is {triangle!r}")
    return A.mT if triangle.upper() == "U" and A.ndim > 1 else A


def eigh(A: Tensor, UPLO: str = "L") -> Eigensystem:
    """The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    return Eigensystem(*_factorise("eigh", _eigh_gradient, _as_lower(A, UPLO)))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The ascending eigenvalues of a symmetric matrix."""
    return _factorise("eigh", _eigh_gradient, _as_lower(A, UPLO), A.requires_grad)[0]


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """Orthogonal U and Vh and descending S, for which U diag(S) Vh = A."""
    return SVD(*_factorise("svd", _svd_gradient, A, True, bool(full_matrices)))


def svdvals(A: Tensor) -> Tensor:
    """The descending singular values."""
    return svd(A, False).S if A.requires_grad else _compute("svd", A, False)[0]


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Orthogonal Q and upper triangular R, for which Q R = A."""
    if mode not in ("reduced", "complete"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced' or 'complete', but is {mode!r}")
    return QR(*_factorise("qr", _qr_gradient, A, True, mode == "complete"))


def _rounding_share(A: Tensor) -> float:
    """Singular values below this share of the largest may be rounding errors."""
    return finfo(A.dtype).eps * max(A.shape[-2:])


def _significant(A: Tensor, sizes: Tensor, rtol: float | None) -> Tensor:
    return sizes > (_rounding_share(A) if rtol is None else rtol) * sizes[..., :1]


def matrix_rank(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """How many singular values exceed `rtol` times the largest."""
    return _significant(A, svdvals(A.detach()), rtol).sum(-1)


def pinv(A: Tensor, rcond: float | None = None) -> Tensor:
    """The pseudo-inverse. Singular values below `rcond` times the largest count as zero."""
    u, s, vh = svd(A, False)
    return (vh.mT / s.where(_significant(A, s, rcond), math.inf).unsqueeze(-2)) @ u.mT


def _least_squares(A: Tensor, B: Tensor, rcond: float | None) -> Tensor:
    """QR gives the pseudo-inverse's answer, and much sooner, if every singular value counts."""
    is_wide = A.size(-2) < A.size(-1)
    q, r = _factorise("qr", _qr_gradient, A.mT if is_wide else A, True)
    triangle = r.detach()
    if found := _core.linalg_inv(triangle):
        # At least the ratio of the largest singular value to the smallest.
        spread = _core.euclidean_norm(triangle, (-2, -1)) * _core.euclidean_norm(found[0], (-2, -1))
        if (spread * max(_rounding_share(A), rcond or 0) < 0.5).all():
            return q @ _solve_matrices(r.mT, B) if is_wide else _solve_matrices(r, q.mT @ B)
    return pinv(A, rcond) @ B


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None) -> LeastSquares:
    """The smallest X that minimises |A X - B|, as the result's `solution`."""
    has_vectors = B.ndim <= 1 or B.shape == A.shape[:-1]
    if A.ndim < 2 or B.ndim < 1 or A.size(-2) != B.size(-1 if has_vectors else -2):
        raise RuntimeError(
            "linalg.lstsq: needs matrices A with as many rows as B, "
            f"but got {tuple(A.shape)} and {tuple(B.shape)}"
        )
    if has_vectors:
        return LeastSquares(_least_squares(A, B.unsqueeze(-1), rcond).squeeze(-1))
    return LeastSquares(_least_squares(A, B, rcond))


def solve(A: Tensor, B: Tensor) -> Tensor:
    """The X for which A X = B. A is (..., n, n); B is (..., n, k), or vectors (..., n).

    >>> emery.linalg.solve(2 * emery.eye(2), emery.tensor([2.0, 6.0]))
    tensor([1., 3.])
    """
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _solve_matrices(A, B.unsqueeze(-1)).squeeze(-1)
    return _solve_matrices(A, B)


def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix (..., n, n)."""
    return _factorise("inv", _inv_gradient, A)[0]


@numpy_keywords
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The `ord`-norm of the elements along `dim`, taken as one vector."""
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
    if ord in (1, -1, math.inf, -math.inf):
        if not x.is_floating_point():
            raise RuntimeError(
                f"linalg.matrix_norm: needs floating-point matrices, but got {x.dtype}"
            )
        sizes = x.abs().sum(dims[0 if ord in (1, -1) else 1], True)
        return (_core.amax if ord in (1, math.inf) else _core.amin)(sizes, dims, keepdim)
    if ord not in ("nuc", 2, -2):
        raise RuntimeError(f"linalg.matrix_norm: ord cannot be {ord!r}")
    sizes = svdvals(x if dims == (-2, -1) else x.movedim(dims, (-2, -1)))
    result = sizes.sum(-1) if ord == "nuc" else sizes.amax(-1) if ord == 2 else sizes.amin(-1)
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
    if ord is None:
        return _core.euclidean_norm(A if dtype is None else A.to(dtype), dim, keepdim)
    count = A.ndim if dim is None else len(as_ints(dim))
    if count == 2 or isinstance(ord, str):
        return matrix_norm(A, ord, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    if count > 2:
        raise RuntimeError(f"linalg.norm: with an ord it needs 1 or 2 dimensions, but got {count}")
    return reductions.norm(A, ord, dim, keepdim, dtype=dtype)
