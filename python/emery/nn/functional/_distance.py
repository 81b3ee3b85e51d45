"""Lengths, angles and distances of vectors."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor
from emery._ops.shapes import broadcast_tensors
from emery._types import Ints

__all__ = ["cosine_similarity", "normalize", "pairwise_distance"]


def normalize(
    input: Tensor, p: float = 2.0, dim: Ints = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divides the vectors along `dim` by their p-norm, or by `eps` if that is larger.

    >>> emery.nn.functional.normalize(emery.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    result = input / input.norm(p, dim, keepdim=True).clamp_min(eps)
    return result if out is None else out.copy_(result)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine between the vectors along `dim` of two tensors that broadcast together.

    >>> emery.nn.functional.cosine_similarity(emery.tensor([[3.0, 4.0]]), emery.eye(2))
    tensor([0.6000, 0.8000])
    """
    if x1.shape != x2.shape:
        # Only `dim` is expanded, so that each distinct vector is measured once.
        whole = broadcast_tensors(x1, x2)[0]
        x1, x2 = (
            _stretch(x[(None,) * (whole.ndim - x.ndim)], dim, whole.size(dim)) for x in (x1, x2)
        )
    dtype = _core.result_type(x1, x2)
    first, second = (x.to(dtype).norm(2, dim).clamp_min(eps) for x in (x1, x2))
    return (x1 * x2).sum(dim) / first / second


def _stretch(input: Tensor, dim: int, size: int) -> Tensor:
    shape = list(input.shape)
    shape[dim] = size
    return input.expand(shape)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of x1 - x2 + eps along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim)
