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
    if value and mode != "constant":
        raise RuntimeError(f"pad: mode {mode!r} takes no value, but got {value}")
    amounts = [index(amount) for amount in pad]
    if len(pad) == 4 and not value and _suits_grid(input):
        rows = _sources(mode, input.size(-2), *amounts[2:])
        return _core.take_grid(input, rows, _sources(mode, input.size(-1), *amounts[:2]))
    if mode == "constant":
        return _core.pad_with(input, amounts[::2], amounts[1::2], value or 0)
    for i in range(0, len(pad), 2):
        dim = -1 - i // 2
        input = input.index_select(dim, _sources(mode, input.size(dim), *amounts[i : i + 2]))
    return input


def _suits_grid(input: Tensor) -> bool:
    """Whether the input has enough rows and columns to repay planning a single pass."""
    is_real = input.dtype in (dtype.float32, dtype.float64)
    return is_real and input.numel() > 16 * max(input.shape[-2:])


@lru_cache(maxsize=32)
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
