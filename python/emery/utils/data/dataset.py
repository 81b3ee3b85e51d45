"""Collections of samples, read by index or as a stream."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from emery import _core
from emery._core import Generator, Tensor

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples by index. A subclass defines `__getitem__` and, for the default samplers, `__len__`.

    If it also defines `__getitems__(indices)`, a DataLoader calls that for each batch's samples.
    """

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Dataset[Any]) -> Dataset[Any]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """A stream of samples. A subclass defines `__iter__`.

    Each of a DataLoader's workers iterates over its own copy; see `get_worker_info`.
    """

    def __add__(self, other: Dataset[Any]) -> Dataset[Any]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is the tuple of each tensor's row i.

    >>> emery.utils.data.TensorDataset(emery.zeros(3, 2), emery.arange(3))[1]
    (tensor([0., 0.]), tensor(1))
    """

    def __init__(self, *tensors: Tensor) -> None:
        if len({len(tensor) for tensor in tensors}) > 1:
            shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
            raise AssertionError(
                f"TensorDataset: the tensors need equally many rows, but have the shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: Any) -> Sample:
        if isinstance(index, list) and isinstance(self.indices, Tensor):
            return self.dataset[self.indices[index].tolist()]
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Sample]):
    """The samples of several indexed datasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            kinds = [type(part).__name__ for part in self.datasets]
            raise AssertionError(f"ConcatDataset: needs datasets with indices, but got {kinds}")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> Sample:
        total = self.cumulative_sizes[-1]
        if not -total <= index < total:
            kind = ValueError if index < 0 else IndexError  # As in PyTorch.
            raise kind(f"ConcatDataset: index {index} is out of range for {total} samples")
        index = int(index) % total
        part = bisect.bisect_right(self.cumulative_sizes, index)
        sample: Sample = self.datasets[part][
            index - (self.cumulative_sizes[part - 1] if part else 0)
        ]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def samples_at(dataset: Any, indices: Sequence[Any]) -> list[Any]:
    read_many = getattr(dataset, "__getitems__", None)
    samples: list[Any] = read_many(indices) if read_many else [dataset[i] for i in indices]
    return samples


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Disjoint random subsets with the given sizes, or with shares of the whole that sum to 1.

    >>> [len(part) for part in emery.utils.data.random_split(range(10), [0.75, 0.25])]
    [8, 2]
    """
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        sizes = [math.floor(total * share) for share in lengths]
        for leftover in range(total - sum(sizes)):
            sizes[leftover % len(sizes)] += 1
        if 0 in sizes:
            warnings.warn(f"random_split: a subset is empty; the sizes are {sizes}", stacklevel=2)
    else:
        sizes = [int(length) for length in lengths]
        if sum(sizes) != total or sizes != list(lengths) or min(sizes, default=0) < 0:
            raise ValueError(
                f"random_split: the lengths must be sizes that sum to {total} or shares that sum "
                f"to 1, but are {list(lengths)}"
            )
    order = iter(_core.randperm(total, generator=generator).tolist())
    return [Subset(dataset, list(itertools.islice(order, size))) for size in sizes]
