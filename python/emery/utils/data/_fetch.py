"""Reading batches from a dataset, in the caller's process or a worker's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from emery import _core
from emery._core import Tensor
from emery._types import dtype
from emery.utils.data._collate import default_collate
from emery.utils.data.dataset import Subset, TensorDataset, samples_at
from emery.utils.data.sampler import batched

Gather = Callable[[Tensor], Any]


class Source(NamedTuple):
    """The part of a DataLoader that reading needs."""

    dataset: Any
    collate: Callable[[Any], Any]
    in_batches: bool
    batch_size: int | None
    drop_last: bool

    def stream(self) -> Iterator[Any]:
        """One pass over an IterableDataset."""
        if self.batch_size is None:
            return map(self.collate, self.dataset)
        return map(self.collate, batched(self.dataset, self.batch_size, self.drop_last))

    def reader(self) -> Callable[[Any], Any]:
        """The function from what the sampler yields to what the loader yields."""
        dataset, collate = self.dataset, self.collate
        if not self.in_batches:
            return lambda index: collate(dataset[index])
        gather = _gatherer(dataset) if collate is default_collate else None

        def read(indices: Any) -> Any:
            if gather and (positions := _as_positions(indices)) is not None:
                return gather(positions)
            return collate(
                samples_at(dataset, indices.tolist() if type(indices) is Tensor else indices)
            )

        return read


def _gatherer(dataset: Any) -> Gather | None:
    """A function that makes the collated batch without a call for each sample, if there is one."""
    if _reads_as(Tensor, dataset):
        return lambda positions: dataset[positions].contiguous()
    if _reads_as(TensorDataset, dataset) and all(_reads_as(Tensor, t) for t in dataset.tensors):
        return lambda positions: [tensor[positions].contiguous() for tensor in dataset.tensors]
    if _reads_as(Subset, dataset) and (gather := _gatherer(dataset.dataset)):
        table = _as_positions(dataset.indices)
        if table is not None:
            return lambda positions: gather(table[positions])
    # A class that can read whole batches has `_gather`, which a new `__getitem__` makes void.
    for base in type(dataset).__mro__:
        if "_gather" in vars(base) and base.__module__.startswith("emery."):
            return partial(vars(base)["_gather"], dataset) if _reads_as(base, dataset) else None
    return None


def _reads_as(base: type, dataset: object) -> bool:
    """Whether `dataset` gives its samples by `base`'s own methods."""
    return all(
        getattr(type(dataset), name, None) is getattr(base, name, None)
        for name in ("__getitem__", "__getitems__")
    )


def _as_positions(indices: Any) -> Tensor | None:
    """`indices` as a tensor, or None unless they are a flat list of integers."""
    if isinstance(indices, Tensor):
        return indices if indices.dtype is dtype.int64 and indices.ndim == 1 else None
    try:
        return _as_positions(_core.tensor(indices))
    except (TypeError, ValueError):
        return None
