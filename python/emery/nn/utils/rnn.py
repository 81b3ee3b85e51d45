"""Batches of sequences whose lengths differ."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from emery import _core
from emery._core import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences without their padding, as the recurrent layers take and return them.

    `data` holds every sequence's first element, longest sequence first, then every second element,
    and so on. `batch_sizes[t]` counts the sequences that reach step t. If they had to be sorted,
    `sorted_indices` lists their original places and `unsorted_indices` is its inverse.

    >>> packed = emery.nn.utils.rnn.pack_sequence([emery.tensor([1, 2, 3]), emery.tensor([4])])
    >>> packed.data.tolist(), packed.batch_sizes.tolist()
    ([1, 4, 2, 3], [2, 1, 1])
    """

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Converts the data as `Tensor.to` does."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> Self:
        return self

    def pin_memory(self) -> Self:
        return self

    def float(self) -> Self:
        return self._replace(data=self.data.float())

    def double(self) -> Self:
        return self._replace(data=self.data.double())

    def long(self) -> Self:
        return self._replace(data=self.data.long())

    @property
    def is_cuda(self) -> bool:
        return False


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo `permutation`. None stands for no reordering."""
    return None if permutation is None else permutation.argsort()


def _places(steps: Any, sequences: Any, shape: Sequence[int], batch_first: bool) -> Tensor:
    """Where these elements lie once the first two dimensions of a padded batch are merged."""
    outer, inner = (sequences, steps) if batch_first else (steps, sequences)
    return _core.from_numpy(outer * shape[1] + inner)


def _spread(
    data: Tensor,
    steps: NDArray[np.int64],
    sequences: NDArray[np.int64],
    length: int,
    batch: int,
    batch_first: bool,
    padding_value: float,
) -> Tensor:
    """A padded batch that holds each row of `data` at its step of its sequence."""
    shape = ((batch, length) if batch_first else (length, batch)) + tuple(data.shape[1:])
    padded = _core.full((length * batch, *shape[2:]), padding_value, dtype=data.dtype)
    padded[_places(steps, sequences, shape, batch_first)] = data
    return padded.view(shape)


def _enumerate_runs(sizes: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For runs of these sizes laid end to end: each element's run, and its place in that run."""
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]


def _count_above(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of these falling sizes exceed 0, 1, and so on."""
    return np.searchsorted(-sizes, -np.arange(sizes[0]))


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Packs a padded batch, (steps, batch, ...) or with `batch_first` (batch, steps, ...).

    The lengths must not rise, unless `enforce_sorted` is False.

    >>> padded = emery.tensor([[1, 0], [2, 3]])
    >>> pack_padded_sequence(padded, [1, 2], batch_first=True, enforce_sorted=False).data.tolist()
    [2, 1, 3]
    """
    who = "pack_padded_sequence"
    sizes = np.asarray(lengths).astype(np.int64)
    if input.ndim < 2 or input.numel() == 0:
        raise RuntimeError(
            f"{who}: the input must have steps, a batch and elements, but has shape "
            f"{tuple(input.shape)}"
        )
    length, batch = input.shape[1::-1] if batch_first else input.shape[:2]
    if sizes.shape != (batch,):
        raise RuntimeError(
            f"{who}: needs a length for each of {batch} sequences, but got shape {sizes.shape}"
        )
    if sizes.min() < 1 or sizes.max() > length:
        raise RuntimeError(
            f"{who}: the lengths must be from 1 to the input's {length} steps, but range from "
            f"{sizes.min()} to {sizes.max()}"
        )
    if enforce_sorted and (sizes[1:] > sizes[:-1]).any():
        raise RuntimeError(f"{who}: the lengths must not rise, unless enforce_sorted=False")
    order = np.argsort(-sizes, kind="stable")
    batch_sizes = _count_above(sizes[order])
    steps, ranks = _enumerate_runs(batch_sizes)
    places = _places(steps, order[ranks], input.shape, batch_first)
    return PackedSequence(
        input.flatten(0, 1).index_select(0, places),
        _core.from_numpy(batch_sizes),
        None if enforce_sorted else _core.from_numpy(order),
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undoes `pack_padded_sequence`: the padded batch in its original order, and the lengths.

    >>> padded, lengths = pad_packed_sequence(pack_sequence([emery.ones(2), emery.ones(1)]))
    >>> padded.tolist(), lengths.tolist()
    ([[1.0, 1.0], [1.0, 0.0]], [2, 1])
    """
    batch_sizes = sequence.batch_sizes.numpy()
    length = len(batch_sizes) if total_length is None else total_length
    if length < len(batch_sizes):
        raise ValueError(
            f"pad_packed_sequence: total_length must cover the longest sequence's "
            f"{len(batch_sizes)} steps, but is {total_length}"
        )
    steps, sequences = _enumerate_runs(batch_sizes)
    if sequence.sorted_indices is not None:
        sequences = sequence.sorted_indices.numpy()[sequences]
    lengths = np.bincount(sequences)
    padded = _spread(
        sequence.data, steps, sequences, length, len(lengths), batch_first, padding_value
    )
    return padded, _core.from_numpy(lengths)


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stacks tensors of shape (length, ...) as (steps, batch, ...), or (batch, steps, ...).

    >>> pad_sequence([emery.tensor([1, 2]), emery.tensor([3])], batch_first=True).tolist()
    [[1, 2], [3, 0]]
    """
    if padding_side not in ("left", "right"):
        raise RuntimeError(
            f"pad_sequence: padding_side must be 'left' or 'right', but is {padding_side!r}"
        )
    tensors = list(sequences) if isinstance(sequences, Iterable) else []
    if not tensors:
        raise RuntimeError(f"pad_sequence: needs at least one sequence, but got {sequences!r}")
    data = _core.cat(tensors).to(tensors[0].dtype)
    lengths = np.array([len(tensor) for tensor in tensors])
    owners, steps = _enumerate_runs(lengths)
    length = int(lengths.max())
    if padding_side == "left":
        steps += length - lengths[owners]
    return _spread(data, steps, owners, length, len(tensors), batch_first, padding_value)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undoes `pad_sequence`, given the lengths.

    >>> [part.tolist() for part in unpad_sequence(emery.tensor([[1, 3], [2, 0]]), [2, 1])]
    [[1, 2], [3]]
    """
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    sizes = np.asarray(lengths).tolist()
    return [each[:size] for each, size in zip(sequences, sizes, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs tensors of shape (length, ...), longest first unless `enforce_sorted` is False.

    >>> pack_sequence([emery.tensor([1]), emery.tensor([2, 3])], False).data.tolist()
    [2, 1, 3]
    """
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undoes `pack_sequence`.

    >>> [len(part) for part in unpack_sequence(pack_sequence([emery.ones(3), emery.ones(1)]))]
    [3, 1]
    """
    return unpad_sequence(*pad_packed_sequence(packed_sequences, True), batch_first=True)
