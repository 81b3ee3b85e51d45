"""Looking up the rows of a table."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor
from emery._types import dtype

__all__ = ["embedding", "embedding_bag", "one_hot"]


def check_padding(who: str, padding_idx: int, rows: int) -> int:
    """The padding's row, counted from the start."""
    if not -rows <= padding_idx < rows:  # PyTorch raises this type.
        raise AssertionError(f"{who}: padding_idx {padding_idx} is out of bounds for {rows} rows")
    return padding_idx % rows


def _limit_norms(input: Tensor, weight: Tensor, max_norm: float, norm_type: float) -> None:
    table, index = weight.detach(), input.unique().long()
    rows = _core.embedding(index, table)
    norms = rows.norm(norm_type, 1, keepdim=True)
    table[index] = _core.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. `nn.Embedding` describes the options.

    >>> emery.nn.functional.embedding(emery.tensor([1]), emery.eye(2))
    tensor([[0., 1.]])
    """
    if padding_idx is not None:
        check_padding("embedding", padding_idx, len(weight))
    if max_norm is not None:
        _limit_norms(input, weight, max_norm, norm_type)
    return _core.embedding(input, weight, padding_idx, scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The 'sum', 'mean' or 'max' of each bag of rows. `nn.EmbeddingBag` describes the options."""
    shape, factors = tuple(input.shape), per_sample_weights
    if factors is not None:
        if factors.shape != shape:
            raise ValueError(
                f"embedding_bag: the input {shape} and per_sample_weights "
                f"{tuple(factors.shape)} must have the same shape"
            )
        if mode != "sum":
            raise NotImplementedError(
                f"embedding_bag: per_sample_weights needs the mode 'sum', but got {mode!r}"
            )
        factors = factors.flatten()
    if mode == "max" and scale_grad_by_freq:
        raise ValueError("embedding_bag: the mode 'max' does not support scale_grad_by_freq")
    if len(shape) == 2 and offsets is None:
        offsets, include_last_offset = _core.arange(shape[0]) * shape[1], False
    elif len(shape) != 1 or offsets is None or offsets.ndim != 1:
        given = "no offsets" if offsets is None else f"offsets of shape {tuple(offsets.shape)}"
        raise ValueError(
            "embedding_bag: needs a matrix of indices, or a vector with a vector of offsets, "
            f"but got the shape {shape} and {given}"
        )
    if max_norm is not None:
        _limit_norms(input, weight, max_norm, norm_type)
    return _core.embedding_bag(
        input, weight, offsets, include_last_offset, mode, factors, padding_idx, scale_grad_by_freq
    )


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Adds a last dimension that is 1 at each element's value. By default it is just long enough.

    >>> emery.nn.functional.one_hot(emery.tensor([2]))
    tensor([[0, 0, 1]])
    """
    if tensor.dtype is not dtype.int64:
        raise RuntimeError(f"one_hot: needs an int64 tensor, but got {tensor.dtype}")
    if num_classes == -1:
        if tensor.numel() == 0:
            raise RuntimeError("one_hot: an empty tensor needs num_classes")
        num_classes = max(int(_core.amax(tensor)), 0) + 1
    result = _core.zeros((*tensor.shape, num_classes), dtype=tensor.dtype)
    try:
        return result.scatter_(-1, tensor.unsqueeze(-1), 1)
    except RuntimeError:
        raise RuntimeError(
            f"one_hot: classes must be from 0 to {num_classes - 1}, but range from "
            f"{int(_core.amin(tensor))} to {int(_core.amax(tensor))}"
        ) from None
