"""Turns each form of data that the Trainer takes into batches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import emery
from emery import Tensor

Batch = Sequence[Any]

# Small batches are gathered several at a time, to share the cost of the op while staying in cache.
_GATHER_BYTES = 64 << 10
_SEQUENCES = tuple, list


class TensorBatches:
    """Batches of the rows of tensors that are already in memory."""

    def __init__(self, arrays: Sequence[Any], size: int, shuffle: bool) -> None:
        self.tensors = [emery.as_tensor(array) for array in arrays]
        self._size, self._shuffle = size, shuffle
        counts = {tensor.shape[:1] for tensor in self.tensors}
        if len(counts) != 1 or counts & {(), (0,)}:
            shapes = [tuple(tensor.shape) for tensor in self.tensors]
            raise ValueError(
                f"Trainer: the arrays must have the same, positive number of rows, "
                f"but their shapes are {shapes}"
            )

    def __str__(self) -> str:
        arrays = ", ".join(f"{tensor.dtype} {tuple(tensor.shape)}" for tensor in self.tensors)
        return f"{arrays} with batch_size={self._size}"

    def __len__(self) -> int:
        return math.ceil(len(self.tensors[0]) / self._size)

    def __iter__(self) -> Iterator[Sequence[Tensor]]:
        if not self._shuffle:
            return self._cut(self.tensors)
        batch_bytes = self._size * sum(tensor[0].nbytes for tensor in self.tensors)
        together = max(1, _GATHER_BYTES // max(1, batch_bytes))
        if any(tensor.requires_grad for tensor in self.tensors):
            together = 1  # A backward pass frees the history of its gather.
        runs = emery.randperm(len(self.tensors[0])).split(self._size * together)
        gathered = ([tensor.index_select(0, rows) for tensor in self.tensors] for rows in runs)
        return itertools.chain.from_iterable(map(self._cut, gathered))

    def _cut(self, tensors: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
        return zip(*(tensor.split(self._size) for tensor in tensors), strict=True)


def as_batches(data: Any, size: int, shuffle: bool) -> Iterable[Batch]:
    if isinstance(data, tuple):
        return TensorBatches(data, size, shuffle)
    tools = emery.utils.data
    if isinstance(data, tools.Dataset):
        shuffle = shuffle and not isinstance(data, tools.IterableDataset)
        loader: Iterable[Batch] = tools.DataLoader(data, size, shuffle=shuffle)
        return loader
    if not isinstance(data, Iterable) or isinstance(data, Iterator) or hasattr(data, "__array__"):
        raise TypeError(
            "Trainer: data must be a tuple of arrays (*inputs, target), a Dataset, or batches that "
            f"can be read repeatedly, such as a DataLoader, but is {type(data).__name__}"
        )
    return data


def sharing_sampler(batches: Any) -> Any:
    """A loader's DistributedSampler, if it has one, which makes its batches this rank's own."""
    for holder in (batches, getattr(batches, "batch_sampler", None)):
        sampler = getattr(holder, "sampler", None)
        if sampler is not None and isinstance(sampler, emery.utils.data.DistributedSampler):
            return sampler
    return None


def input_batches(data: tuple[Any, ...], size: int) -> Iterator[Batch]:
    """Batches of inputs, from input arrays or from one set of data with or without targets."""
    if len(data) != 1 or hasattr(data[0], "__array__"):
        yield from TensorBatches(data, size, shuffle=False)
        return
    for batch in as_batches(data[0], size, shuffle=False):
        if isinstance(batch, Tensor):
            yield (batch,)
        else:
            yield batch if len(batch) == 1 else split_batch(batch)[0]


def split_batch(batch: Batch) -> tuple[Batch, Any]:
    """The inputs and the target. A bare array would unpack too, into its rows, so it is refused."""
    is_sequence = isinstance(batch, _SEQUENCES)
    if not is_sequence or len(batch) < 2:
        found = type(batch).__name__ + (f" of length {len(batch)}" if is_sequence else "")
        raise TypeError(
            f"Trainer: each batch must be (*inputs, target), but one is a {found}; "
            "give whole arrays as a tuple, like (X, y)"
        )
    return batch[:-1], batch[-1]


def join(batches: Sequence[Any], as_numpy: bool = False) -> Any:
    """The rows of all the batches, which are tensors or else tuples of them, named or not."""
    first = batches[0]
    if isinstance(first, tuple):
        fields = (join(parts, as_numpy) for parts in zip(*batches, strict=True))
        return getattr(first, "_make", tuple)(fields)
    if len(shapes := {tuple(batch.shape[1:]) for batch in batches}) > 1:
        raise ValueError(
            f"Trainer: metrics and predict join the batches, so their rows need one shape, but "
            f"have {min(shapes)} to {max(shapes)}; pad all the batches to one length"
        )
    joined = emery.cat(batches)
    return joined.numpy() if as_numpy else joined
