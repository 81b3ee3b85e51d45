"""Rearrangements that are composed from views, joins and indexing."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method, numpy_keywords
from emery._types import Ints, Size

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "block_diag",
    "broadcast_shapes",
    "broadcast_tensors",
    "cartesian_prod",
    "column_stack",
    "diag",
    "diag_embed",
    "dstack",
    "fliplr",
    "flipud",
    "hstack",
    "meshgrid",
    "ravel",
    "repeat_interleave",
    "roll",
    "rot90",
    "take_along_dim",
    "tensor_split",
    "tile",
    "trace",
    "vstack",
]


def as_ints(values: Any) -> tuple[int, ...]:
    """One integer, a sequence of them, or a tuple that holds just such a sequence."""
    if not isinstance(values, (tuple, list)):
        return (operator.index(values),)
    nested = len(values) == 1 and isinstance(values[0], tuple | list)
    return tuple(map(operator.index, values[0] if nested else values))


def wrap_dim(op: str, dim: int, ndim: int) -> int:
    count = max(ndim, 1)
    if not -count <= dim < count:
        raise IndexError(f"{op}: dim must be from {-count} to {count - 1}, but is {dim}")
    return dim % count


def broadcast_shapes(*shapes: Sequence[int]) -> Size:
    """The shape to which all of `shapes` broadcast."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for place, size in enumerate(shape, len(result) - len(shape)):
            if size != 1 and result[place] not in (1, size):
                raise RuntimeError(
                    f"the shapes {[tuple(s) for s in shapes]} cannot be broadcast together"
                )
            result[place] = result[place] if size == 1 else size
    return Size(result)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors that all have one shape."""
    return _core.broadcast_together(tensors)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Expands vectors to a grid: along dimensions 0, 1, ... ("ij"), or 1, 0, ... ("xy")."""
    vectors = tensors[0] if isinstance(tensors[0], tuple | list) else tensors
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', but is {indexing!r}")
    count = len(vectors)
    shape = [x.numel() for x in vectors]
    grids = tuple(
        x.view(x.numel(), *[1] * (count - 1 - i)).expand(shape) for i, x in enumerate(vectors)
    )
    return tuple(x.transpose(0, 1) for x in grids) if indexing == "xy" and count > 1 else grids


@method
def repeat(self: Tensor, *sizes: Ints, repeats: Ints = ()) -> Tensor:
    """A copy that is tiled `repeats[d]` times along each dimension.

    >>> emery.tensor([1, 2]).repeat(2, 2)
    tensor([[1, 2, 1, 2],
            [1, 2, 1, 2]])
    """
    counts = as_ints(sizes or repeats)
    if len(counts) < self.ndim or min(counts, default=0) < 0:
        raise RuntimeError(
            f"repeat: needs a non-negative count for each dimension of {tuple(self.shape)}, "
            f"but got {counts}"
        )
    shape = (1,) * (len(counts) - self.ndim) + self.shape
    # Each repeated dimension gets a new one before it, along which the copy broadcasts.
    narrow: list[int] = []
    wide: list[int] = []
    for count, size in zip(counts, shape, strict=True):
        narrow += (size,) if count == 1 else (1, size)
        wide += (size,) if count == 1 else (count, size)
    tiled = self.new_empty(wide).copy_(self.view(narrow))
    return tiled.view(tuple(map(operator.mul, counts, shape)))


@method
def tile(input: Tensor, *sizes: Ints, dims: Ints = ()) -> Tensor:
    """`repeat`, with missing leading counts taken as 1."""
    counts = as_ints(sizes or dims)
    return repeat(input, (1,) * (input.ndim - len(counts)) + counts)


@method
@numpy_keywords
def repeat_interleave(
    input: Tensor,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeats each element (or slice along `dim`) in place, by one count or by one for each."""
    if repeats is None:
        input, repeats = _core.arange(len(input)), input
    if dim is None:
        input, dim = input.flatten(), 0
    dim = wrap_dim("repeat_interleave", dim, input.ndim)
    if not isinstance(repeats, Tensor) or repeats.numel() == 1:
        shape = list(input.shape)
        shape.insert(dim + 1, operator.index(repeats))
        if shape[dim + 1] < 0:
            raise RuntimeError(f"repeat_interleave: repeats cannot be negative, but is {repeats}")
        return input.new_empty(shape).copy_(input.unsqueeze(dim + 1)).flatten(dim, dim + 1)
    if repeats.shape != (input.size(dim),) or (repeats < 0).any():
        raise RuntimeError(
            f"repeat_interleave: needs {input.size(dim)} non-negative counts, "
            f"but got a tensor of shape {tuple(repeats.shape)}"
        )
    return input.index_select(
        dim, _core.from_numpy(_core.arange(len(repeats)).numpy().repeat(repeats.numpy()))
    )


@method
def roll(input: Tensor, shifts: Ints, dims: Ints | None = None) -> Tensor:
    """Shifts elements along `dims` (or the flattened tensor); those that fall off come round."""
    if dims is None:
        return roll(input.flatten(), shifts, 0).view_as(input)
    distances, axes = as_ints(shifts), as_ints(dims)
    if len(distances) != len(axes):
        raise RuntimeError(f"roll: needs one shift for each dim, but got {distances} and {axes}")
    for shift, dim in zip(distances, axes, strict=True):
        size = input.size(dim)
        wrapped = shift % max(size, 1)
        input = _core.cat(input.split([size - wrapped, wrapped], dim)[::-1], dim)
    return input


@method
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices with the last dimension of `input` on a diagonal."""
    size = input.size(-1) + abs(offset)
    matrices = input.new_zeros(*input.shape[:-1], size, size)
    matrices.diagonal(offset, -2, -1).copy_(input)
    return matrices.movedim((-2, -1), (dim1, dim2)) if (dim1, dim2) != (-2, -1) else matrices


@method
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector as its diagonal."""
    if input.ndim not in (1, 2):
        raise RuntimeError(
            f"diag: needs a vector or a matrix, but the shape is {tuple(input.shape)}"
        )
    return diag_embed(input, diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone()


@method
def fill_diagonal_(self: Tensor, fill_value: float) -> Tensor:
    """Sets a matrix's main diagonal to `fill_value`."""
    if self.ndim != 2:
        raise RuntimeError(f"fill_diagonal_: needs a matrix, but the shape is {tuple(self.shape)}")
    self.diagonal().fill_(fill_value)
    return self


@method
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's main diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: needs a matrix, but the shape is {tuple(input.shape)}")
    return input.diagonal().sum()


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins vectors end to end, and other tensors along their second dimension."""
    parts = [x if x.ndim else x[None] for x in tensors]
    return _core.cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along their first dimension, taking vectors as rows."""
    return _core.cat([x if x.ndim > 1 else x.view(1, x.numel()) for x in tensors])


@method
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Splits into so many nearly equal parts, or before each of the given indices."""
    size = input.size(dim)
    if isinstance(indices_or_sections, Tensor | np.integer):
        indices_or_sections = indices_or_sections.tolist()
    if isinstance(indices_or_sections, int):
        if indices_or_sections < 1:
            raise RuntimeError("tensor_split: the number of sections must be positive")
        each, larger = divmod(size, indices_or_sections)
        return input.split([each + (i < larger) for i in range(indices_or_sections)], dim)
    edges, before = [0, *indices_or_sections, size], (slice(None),) * (dim % input.ndim)
    return tuple(input[(*before, slice(edges[i], edges[i + 1]))] for i in range(len(edges) - 1))


@method
@numpy_keywords
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with the other dimensions broadcast."""
    if dim is None:
        return input.flatten().gather(0, indices.flatten())
    dim = wrap_dim("take_along_dim", dim, input.ndim)
    shape = list(
        broadcast_shapes(
            *([1 if d == dim else size for d, size in enumerate(x.shape)] for x in (input, indices))
        )
    )
    shape[dim] = -1
    return input.expand(shape).gather(dim, indices.expand(shape))


@method
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return input.contiguous().view(-1)


@method
def resize_(self: Tensor, *sizes: Ints) -> Tensor:
    """Takes a new shape, keeping the leading elements. Any further ones are uninitialised."""
    shape = as_ints(sizes)
    if self.requires_grad:
        raise RuntimeError("resize_: a tensor that requires grad cannot be resized")
    flat, count = self.flatten(), Size(shape).numel()
    if count > len(flat):
        flat = _core.cat([flat, self.new_empty(count - len(flat))])
    self.data = flat[:count].view(shape)
    return self


@method
def resize_as_(self: Tensor, other: Tensor) -> Tensor:
    """`resize_` to the shape of `other`."""
    return resize_(self, other.shape)


@method
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns reversed."""
    return input.flip(1)


@method
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows reversed."""
    return input.flip(0)


@method
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turns `k` quarter turns, from the first of `dims` towards the second."""
    first, second = dims
    if k % 2:
        return input.flip(second if k % 4 == 1 else first).transpose(first, second)
    return input.flip(first, second) if k % 4 else input.clone()


def _with_dimensions(count: int, tensors: tuple[Tensor, ...]) -> Any:
    raised = tuple(x[(None,) * (count - x.ndim)] if x.ndim < count else x for x in tensors)
    return raised[0] if len(raised) == 1 else raised


def atleast_1d(*tensors: Tensor) -> Any:
    """Each tensor, with one dimension if it had none."""
    return _with_dimensions(1, tensors)


def atleast_2d(*tensors: Tensor) -> Any:
    """Each tensor, with leading dimensions of size 1 added until it has two."""
    return _with_dimensions(2, tensors)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along their second dimension, taking vectors as columns."""
    return _core.cat([x if x.ndim > 1 else x.view(x.numel(), 1) for x in tensors], 1)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along their third dimension, which is added to those that lack it."""
    return _core.cat([x if x.ndim > 2 else atleast_2d(x)[..., None] for x in tensors], 2)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to pick one element from every vector."""
    if len(tensors) == 1:
        return tensors[0]
    return _core.stack(meshgrid(*tensors), -1).flatten(0, -2)


def block_diag(*tensors: Tensor) -> Tensor:
    """The matrices along the diagonal of a larger one, which is zero elsewhere."""
    blocks = [x if x.ndim > 1 else x.view(1, x.numel()) for x in tensors]
    shapes = [x.shape for x in blocks]
    if not blocks or max(map(len, shapes)) > 2:
        raise RuntimeError(
            f"block_diag: needs matrices, but the shapes are {[*map(tuple, shapes)]}"
        )
    common = functools.reduce(_core.promote_types, [x.dtype for x in blocks])
    result, top, left = _core.zeros(*map(sum, zip(*shapes, strict=True)), dtype=common), 0, 0
    for x, (height, width) in zip(blocks, shapes, strict=True):
        result[top : top + height, left : left + width] = x
        top, left = top + height, left + width
    return result
