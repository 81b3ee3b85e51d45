"""How code in a dataset learns which worker runs it."""

from typing import Any, NamedTuple


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, its `id`, `num_workers`, `seed` and copy of the `dataset`.

    >>> emery.utils.data.get_worker_info() is None
    True
    """
    return current
