"""Iterating over a dataset in batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic

from emery._core import Generator
from emery.utils.data._collate import default_collate, default_convert
from emery.utils.data._fetch import Source
from emery.utils.data._worker_info import WorkerInfo, get_worker_info
from emery.utils.data.dataset import Dataset, IterableDataset, Sample
from emery.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    count_batches,
    draw_seed,
    index_batches,
)

if TYPE_CHECKING:
    from emery.utils.data._pool import WorkerPool

__all__ = [
    "DataLoader",
    "Dataset",
    "Sampler",
    "default_collate",
    "default_convert",
    "get_worker_info",
]

# The batch sampler is built from these, so a later change would be ignored.
_FIXED = {"dataset", "batch_size", "drop_last", "sampler", "batch_sampler", "persistent_workers"}


class DataLoader(Generic[Sample]):
    """Yields `collate_fn` of each `batch_size` samples, or single samples if that is None.

    With the default `collate_fn`, a batch of a tensor, a TensorDataset or a Subset of one is
    gathered in one call for each tensor, and workers would only slow it down.

    `num_workers` processes each load `prefetch_factor` batches ahead, and batches always arrive in
    order. Each worker has one compute thread, and seeds Emery, `random` and NumPy from `generator`
    before it calls `worker_init_fn(id)`. A batch that takes over `timeout` seconds is an error.

    >>> from emery.utils.data import DataLoader, TensorDataset
    >>> dataset = TensorDataset(emery.zeros(5, 3), emery.arange(5))
    >>> [labels for features, labels in DataLoader(dataset, batch_size=2)]
    [tensor([0, 1]), tensor([2, 3]), tensor([4])]
    """

    _pool: WorkerPool | None = None
    _is_built = False

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        is_ordered = bool(shuffle) or sampler is not None
        needs_workers = persistent_workers or prefetch_factor is not None or multiprocessing_context
        for is_broken, rule in (
            (num_workers < 0, f"num_workers must be at least 0, but is {num_workers}"),
            (timeout < 0, f"timeout must be at least 0, but is {timeout}"),
            (
                prefetch_factor is not None and prefetch_factor < 1,
                f"prefetch_factor must be at least 1, but is {prefetch_factor}",
            ),
            (
                needs_workers and not num_workers,
                "persistent_workers, prefetch_factor and multiprocessing_context need workers",
            ),
            (
                is_stream and (is_ordered or batch_sampler is not None),
                "an IterableDataset takes no shuffle, sampler or batch_sampler",
            ),
            (shuffle and sampler is not None, "give either shuffle or a sampler, not both"),
            (
                batch_sampler is not None and (batch_size != 1 or is_ordered or drop_last),
                "a batch_sampler takes the place of batch_size, shuffle, sampler and drop_last",
            ),
            (batch_size is None and drop_last, "drop_last needs a batch_size"),
        ):
            if is_broken:
                raise ValueError(f"DataLoader: {rule}")

        if is_stream:
            sampler = itertools.repeat(None)
        elif sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        self.dataset = dataset
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        default = default_convert if batch_sampler is None else default_collate
        self.collate_fn = default if collate_fn is None else collate_fn
        self.generator = generator
        self.num_workers = num_workers
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.timeout = timeout
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self._is_built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_built and name in _FIXED:
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None}

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
        return count_batches(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        # Drawn even without workers, so that their number does not change the order of the samples.
        seed = draw_seed(self.generator)
        in_batches = self.batch_sampler is not None
        source = Source(self.dataset, self.collate_fn, in_batches, self.batch_size, self.drop_last)
        is_stream = isinstance(self.dataset, IterableDataset)
        requests = (
            index_batches(self.batch_sampler)
            if in_batches and not is_stream
            else iter(self.sampler)
        )
        if not self.num_workers:
            return _Epoch(self, source.stream() if is_stream else map(source.reader(), requests))
        pool = self._pool if self._pool and self._pool.is_open else self._start_pool(source, seed)
        self._pool = pool if self.persistent_workers else None
        pool.start_epoch(requests)
        return _Epoch(self, pool)

    def _start_pool(self, source: Source, seed: int) -> WorkerPool:
        import multiprocessing

        from emery.utils.data._pool import WorkerPool

        context = self.multiprocessing_context
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        pool = WorkerPool(self.prefetch_factor or 2, self.timeout, self.persistent_workers)
        for number in range(self.num_workers):
            info = WorkerInfo(number, self.num_workers, seed + number, self.dataset)
            pool.add_worker(context, source, info, self.worker_init_fn)
        return pool


class _Epoch(Iterator[Any]):
    """One pass over a loader. Programs ask it for its length."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader = loader
        self._batches = batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)
