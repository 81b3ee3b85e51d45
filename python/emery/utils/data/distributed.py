"""Sharing a dataset's indices among ranks."""

from collections.abc import Iterator, Sized

import emery
from emery import Generator, Tensor
from emery.utils.data.sampler import _ChunkSampler, _require_count, count_batches

__all__ = ["DistributedSampler"]


class DistributedSampler(_ChunkSampler):
    """Every `num_replicas`-th index from `rank` on, of an order that all the ranks share.

    So that each rank gets as many, the order's start is repeated, or with `drop_last` its end is
    dropped. A shuffled order depends on `seed` and the epoch: call `set_epoch` before each.
    `num_replicas` and `rank` are by default those of the process group.

    >>> list(emery.utils.data.DistributedSampler(range(5), num_replicas=2, rank=1, shuffle=False))
    [1, 3, 0]
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = (
            emery.distributed.get_world_size() if num_replicas is None else num_replicas
        )
        self.rank = emery.distributed.get_rank() if rank is None else rank
        _require_count(self, "num_replicas", self.num_replicas)
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(
                f"DistributedSampler: rank must be from 0 to {self.num_replicas - 1}, "
                f"but is {self.rank}"
            )
        self.dataset = dataset
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = count_batches(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass. Every rank must give the same number."""
        self.epoch = epoch

    def _chunks(self) -> Iterator[Tensor]:
        if not self.num_samples:
            return
        size = len(self.dataset)
        places = emery.arange(self.rank, self.total_size, self.num_replicas) % size
        if self.shuffle:
            generator = Generator().manual_seed(self.seed + self.epoch)
            places = emery.randperm(size, generator=generator)[places]
        yield places

    def __len__(self) -> int:
        return self.num_samples
