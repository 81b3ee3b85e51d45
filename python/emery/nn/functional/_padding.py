"""Extending a tensor past its edges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from operator import index

from emery import _core
from emery._core import Tensor
from emery._types import dtype

__all__ = ["pad"]


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Extends the last dimensions. `pad` has a (before, after) pair for each, from the last back.

    `mode` is 'constant', 'reflect', 'replicate' or 'circular'. Negative amounts crop.

    >>> emery.nn.functional.pad(emery.tensor([[1, 2, 3]]), (2, 1), mode="reflect")
    tensor([[3, 2, 1, 2, 3, 2]])
    """
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise RuntimeError(
            f"pad: needs at most one pair for each dimension of {tuple(input.shape)}, but got {pad}"
        )
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise NotImplementedError(
            f"pad: mode must be 'constant', 'reflect', 'replicate' or 'circular', but is {mode!r}"
        )
    amounts = {-1 - i // 2: (index(pad[i]), index(pad[i + 1])) for i in range(0, len(pad), 2)}
    if value and mode != "constant":
        raise RuntimeError(f"pad: mode {mode!r} takes no value, but got {value}")
    is_grid = len(amounts) == 2 and (mode != "constant" or all(map(any, amounts.values())))
    if is_grid and not value and _suits_grid(input):
        rows, columns = (_recent_sources(mode, input.size(dim), *amounts[dim]) for dim in (-2, -1))
        return _core.take_grid(input, rows, columns)
    if mode == "constant":
        return _pad_with(value or 0, input, amounts)
    for dim, (before, after) in amounts.items():
        input = input.index_select(dim, _sources(mode, input.shape[dim], before, after))
    return input


def _suits_grid(input: Tensor) -> bool:
    """Whether the input has enough rows and columns to repay planning a single pass."""
    is_real = input.dtype in (dtype.float32, dtype.float64)
    return is_real and input.numel() > 16 * max(input.shape[-2:])


def _pad_with(value: float, input: Tensor, amounts: dict[int, tuple[int, int]]) -> Tensor:
    """Joins borders to the input, whose gradient is then a view of the result's."""
    result = input
    for dim, (before, after) in amounts.items():
        if before < 0 or after < 0:
            kept = result.size(dim) + min(before, 0) + min(after, 0)
            result = result.narrow(dim, max(-before, 0), kept)
        if before or after:
            first, last = (_border(value, result, dim, max(size, 0)) for size in (before, after))
            result = _core.cat([first, result, last], dim)
    return input.clone() if result is input else result


def _border(value: float, like: Tensor, dim: int, size: int) -> Tensor:
    shape = list(like.shape)
    shape[dim] = size
    return _core.full(shape, value, dtype=like.dtype)


def _sources(mode: str, size: int, before: int, after: int) -> Tensor:
    """The position in the input of each position in the result."""
    if size == 0 or max(before, after) > {"reflect": size - 1, "circular": size}.get(mode, inf):
        raise RuntimeError(
            f"pad: a dimension of size {size} is too short for {mode} padding of {before, after}"
        )
    kept = size + min(before, 0) + min(after, 0)
    if kept < 0 or (mode == "circular" and kept < max(before, after)):
        raise RuntimeError(f"pad: a dimension of size {size} cannot be cropped by {before, after}")
    places = _core.arange(-before, size + after)
    if mode == "constant":
        return places
    if mode == "reflect":
        return (size - 1) - (size - 1 - places.abs()).abs()
    if mode == "circular":  # Only what survives cropping wraps round.
        return (places + min(before, 0)) % kept - min(before, 0)
    return places.clamp(0, size - 1)


_recent_sources = lru_cache(maxsize=32)(_sources)
