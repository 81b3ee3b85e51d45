"""Order statistics, histograms, differences and covariances."""

from __future__ import annotations

import math
from typing import NamedTuple

from emery import _core
from emery._core import Tensor
from emery._ops.ordering import chosen_along, sort
from emery._ops.reductions import ValuesAndIndices
from emery._tensor.attach import method, numpy_keywords
from emery._types import Ints

__all__ = ["aminmax", "corrcoef", "cov", "diff", "dist", "kthvalue", "mode", "quantile"]


class MinAndMax(NamedTuple):
    min: Tensor
    max: Tensor


@method
@numpy_keywords
def aminmax(input: Tensor, *, dim: Ints | None = None, keepdim: bool = False) -> MinAndMax:
    """The smallest and the largest element, along `dim` or of all."""
    return MinAndMax(input.amin(dim, keepdim), input.amax(dim, keepdim))


@method
@numpy_keywords
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The `k`th smallest element along `dim`, counting from 1, and its index."""
    return chosen_along(input, dim, _core.kth_positions(input, k, dim), keepdim)


@method
@numpy_keywords
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The commonest value along `dim` (the smallest, in a tie) and its last index."""
    return chosen_along(input, dim, _core.commonest_positions(input, dim), keepdim)


@method
@numpy_keywords
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which a share `q` of the elements lie. A vector `q` adds a first dimension.

    >>> emery.tensor([1.0, 2.0, 4.0]).quantile(0.75)
    tensor(3.)
    """
    if not input.is_floating_point() or input.numel() == 0:
        raise RuntimeError(
            f"quantile: needs floating-point values, but got {input.dtype} {tuple(input.shape)}"
        )
    shares = q if isinstance(q, Tensor) else input.new_tensor(q)
    if shares.ndim > 1 or not ((shares >= 0) & (shares <= 1)).all():
        raise RuntimeError(f"quantile: q must be a number or vector from 0 to 1, but is {q}")
    values = sort(input.flatten() if dim is None else input.movedim(dim, -1)).values
    ranks = shares.reshape(-1).double() * (values.size(-1) - 1)
    exact = {"lower": Tensor.floor, "higher": Tensor.ceil, "nearest": Tensor.round}
    if interpolation in exact:
        result = values[..., exact[interpolation](ranks.type_as(input)).long()]
    elif interpolation in ("linear", "midpoint"):
        weight = (ranks % 1).type_as(input) if interpolation == "linear" else 0.5
        result = values[..., ranks.long()].lerp(values[..., ranks.ceil().long()], weight)
    else:
        raise RuntimeError(f"quantile: interpolation cannot be {interpolation!r}")
    result = result.masked_fill(values[..., -1:].isnan(), math.nan).movedim(-1, 0)
    if keepdim and dim is None:
        result = result.view(-1, *[1] * input.ndim)
    elif keepdim and dim is not None:
        result = result.unsqueeze(dim % input.ndim + 1)
    return result if shares.ndim else result[0]


@method
@numpy_keywords
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element minus the one before it, taken `n` times."""
    parts = [part for part in (prepend, input, append) if part is not None]
    x = _core.cat(parts, dim) if len(parts) > 1 or n < 1 else input
    for _ in range(min(n, x.size(dim))):
        after, before = (x.narrow(dim, start, x.size(dim) - 1) for start in (1, 0))
        x = after ^ before if x.dtype.name == "bool" else after - before
    return x


@method
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The p-norm of input - other."""
    return (input - other).norm(p)


@method
def cov(input: Tensor, *, correction: int = 1) -> Tensor:
    """The covariances between rows, whose columns are observations."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"cov: needs a vector or a matrix, but got {tuple(input.shape)}")
    rows = input[None] if input.ndim == 1 else input
    centred = rows - rows.sum(1, True) / rows.size(1)
    return _core.mm(centred, centred.T).squeeze() / max(rows.size(1) - correction, 0)


@method
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlations between rows."""
    covariances = cov(input)
    if covariances.ndim == 0:
        return covariances / covariances
    spreads = covariances.diagonal().sqrt()
    return (covariances / spreads / spreads[:, None]).clamp(-1, 1)
