"""Order statistics, histograms, differences and covariances."""

from __future__ import annotations

import math
from typing import NamedTuple

from emery import _core
from emery._core import Tensor
from emery._ops.ordering import bincount, sort
from emery._ops.reductions import ValuesAndIndices
from emery._tensor.attach import method, numpy_keywords
from emery._types import Ints

__all__ = ["aminmax", "corrcoef", "cov", "diff", "dist", "histc", "kthvalue", "mode", "quantile"]


class MinAndMax(NamedTuple):
    min: Tensor
    max: Tensor


@method
@numpy_keywords
def aminmax(input: Tensor, *, dim: Ints | None = None, keepdim: bool = False) -> MinAndMax:
    return MinAndMax(input.amin(dim, keepdim), input.amax(dim, keepdim))


def _chosen(input: Tensor, dim: int, indices: Tensor, keepdim: bool) -> ValuesAndIndices:
    pair = input.gather(dim, indices), indices
    return ValuesAndIndices(*(x if keepdim else x.squeeze(dim) for x in pair))


@method
@numpy_keywords
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The `k`th smallest element along `dim`, counting from 1, and its index."""
    if not 1 <= k <= input.size(dim):
        raise RuntimeError(f"kthvalue: k must be from 1 to {input.size(dim)}, but is {k}")
    return _chosen(
        input, dim, _core.top_positions(input, k, dim, False).narrow(dim, -1, 1), keepdim
    )


@method
@numpy_keywords
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The commonest value along `dim` (the smallest, in a tie) and its last index."""
    values, order = sort(input.detach().movedim(dim, -1))
    counts = _core.search_sorted(values, values, True) - _core.search_sorted(values, values, False)
    last = counts.argmax(-1, True) + counts.amax(-1, True) - 1
    return _chosen(input, dim, order.gather(-1, last).movedim(-1, dim), keepdim)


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
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the data's range if those are equal."""
    x = input.detach().flatten().double()
    if min == max and len(x):
        min, max = x.amin().item(), x.amax().item()
    if min == max:
        min, max = min - 1, max + 1
    if bins < 1 or not -math.inf < min < max < math.inf:
        raise RuntimeError(f"histc: cannot cut the range from {min} to {max} into {bins} bins")
    places = (x[(x >= min) & (x <= max)] - min) * bins / (max - min)
    return bincount(places.long().clamp_max_(bins - 1), minlength=bins).type_as(input)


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
    x = _core.cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(min(n, x.size(dim))):
        after, before = (x.narrow(dim, start, x.size(dim) - 1) for start in (1, 0))
        x = after ^ before if x.dtype.name == "bool" else after - before
    return x


@method
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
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
