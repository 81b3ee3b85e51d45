"""The orders in which a DataLoader visits a dataset's indices."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from emery import _core
from emery._core import Generator, Tensor
from emery._tensor.conversion import as_tensor
from emery._types import dtype

Index = TypeVar("Index", covariant=True)

# Indices are made this many at a time, so that an endless sampler starts at once.
_CHUNK = 1 << 14


class Sampler(Generic[Index]):
    """Yields indices. A subclass defines `__iter__` and, for `len(loader)`, `__len__`."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older subclasses pass their dataset, which is not used."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class _ChunkSampler(Sampler[int]):
    """Makes its indices as tensors, which a DataLoader cuts into batches without unpacking them."""

    def _chunks(self) -> Iterator[Tensor]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(chunk.tolist() for chunk in self._chunks())


class SequentialSampler(_ChunkSampler):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def _chunks(self) -> Iterator[Tensor]:
        total = len(self.data_source)
        for start in range(0, total, _CHUNK):
            yield _core.arange(start, min(start + _CHUNK, total))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(_ChunkSampler):
    """`num_samples` random indices: independent with `replacement`, else permutations end to end.

    >>> sorted(emery.utils.data.RandomSampler(range(3), num_samples=6))
    [0, 0, 1, 1, 2, 2]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        if not isinstance(replacement, bool):
            raise TypeError(f"RandomSampler: replacement must be a bool, but is {replacement!r}")
        _require_count(self, "num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def _chunks(self) -> Iterator[Tensor]:
        size, generator = len(self.data_source), _own_generator(self.generator)
        _require_count(self, "the dataset's length", size)
        for count in _pieces(self.num_samples, _CHUNK if self.replacement else size):
            if self.replacement:
                yield _core.randint(size, (count,), generator=generator)
            else:
                yield _core.randperm(size, generator=generator)[:count]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        order = _core.randperm(len(self.indices), generator=self.generator)
        return map(self.indices.__getitem__, order.tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(_ChunkSampler):
    """`num_samples` indices, each drawn with a chance in proportion to its weight.

    >>> list(emery.utils.data.WeightedRandomSampler([0, 5, 0], 3))
    [1, 1, 1]
    """

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _require_count(self, "num_samples", num_samples)
        _require_bool(self, "replacement", replacement)
        self.weights = as_tensor(weights, dtype.float64)
        if self.weights.ndim != 1:
            raise ValueError(
                f"WeightedRandomSampler: weights must have one axis, "
                f"but have the shape {tuple(self.weights.shape)}"
            )
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def _chunks(self) -> Iterator[Tensor]:
        weights, generator = self.weights.numpy(force=True), _own_generator(self.generator)
        needed = 1 if self.replacement else self.num_samples
        if not np.isfinite(weights.sum()) or (weights < 0).any() or (weights > 0).sum() < needed:
            raise RuntimeError(
                "WeightedRandomSampler: the weights must be finite and not negative, with at least "
                f"{needed} above zero, but are {weights}"
            )

        def uniform(count: int) -> Any:
            return _core.rand(count, generator=generator, dtype=dtype.float64).numpy()

        if self.replacement:
            bounds = weights.cumsum()
            bounds /= bounds[-1]
            for count in _pieces(self.num_samples, _CHUNK):
                yield _core.from_numpy(bounds.searchsorted(uniform(count), side="right"))
        else:
            # The order of arrival of exponential variables with the weights as their rates.
            (candidates,) = weights.nonzero()
            arrivals = -np.log1p(-uniform(len(candidates))) / weights[candidates]
            yield _core.from_numpy(candidates[arrivals.argsort(kind="stable")[:needed]])

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` of a sampler's indices. The last may be shorter, unless `drop_last`.

    >>> list(emery.utils.data.BatchSampler(range(5), 2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _require_count(self, "batch_size", batch_size)
        _require_bool(self, "drop_last", drop_last)
        self.sampler: Any = sampler
        self.batch_size = int(batch_size)
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batched(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)


def batched(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    stream = iter(items)
    while len(batch := list(itertools.islice(stream, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def count_batches(items: int, size: int, drop_last: bool) -> int:
    return items // size if drop_last else -(-items // size)


def index_batches(batch_sampler: Any) -> Iterator[Any]:
    """The sampler's batches, as tensors where no subclass has changed how it iterates."""
    if (
        type(batch_sampler).__iter__ is BatchSampler.__iter__
        and getattr(type(batch_sampler.sampler), "__iter__", None) is _ChunkSampler.__iter__
    ):
        return _cut(
            batch_sampler.sampler._chunks(), batch_sampler.batch_size, batch_sampler.drop_last
        )
    batches: Iterable[Any] = batch_sampler
    return iter(batches)


def _cut(chunks: Iterator[Tensor], size: int, drop_last: bool) -> Iterator[Tensor]:
    rest = _core.empty(0, dtype=dtype.int64)
    for chunk in chunks:
        indices = _core.cat([rest, chunk]) if len(rest) else chunk
        whole = len(indices) // size
        yield from indices[: whole * size].view(whole, size)
        rest = indices[whole * size :]
    if len(rest) and not drop_last:
        yield rest


def draw_seed(generator: Generator | None) -> int:
    return int(_core.randint(1 << 62, (), generator=generator))


def _own_generator(source: Generator | None) -> Generator:
    """Drawing once keeps the indices, and the source's later numbers, free of any prefetching."""
    return Generator().manual_seed(draw_seed(source))


def _pieces(total: int, size: int) -> Iterator[int]:
    return (min(size, total - start) for start in range(0, total, size))


def _require_count(who: object, name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) <= 0:
        raise ValueError(
            f"{type(who).__name__}: {name} must be a positive integer, but is {value!r}"
        )


def _require_bool(who: object, name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ValueError(f"{type(who).__name__}: {name} must be a bool, but is {value!r}")
