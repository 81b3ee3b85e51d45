"""Sums over ranks that share a machine, at about twice the speed of MPICH's general reduction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CACHE_LINE = 64


class SharedSum:
    """Each rank adds up one part of an array, in a window of memory that all of them map.

    Box [i, j] of the window carries rank i's values of part j, and box [j, j] that part's sum.
    """

    def __init__(self, mpi: Any, comm: Any, most_bytes: int) -> None:
        self._rank, size = comm.rank, comm.size
        box_bytes = -(-most_bytes // (size * _CACHE_LINE)) * _CACHE_LINE
        self._window = mpi.Win.Allocate_shared(size * box_bytes, comm=comm)
        memories = (self._window.Shared_query(rank)[0] for rank in range(size))
        self._boxes = [
            np.frombuffer(memory, np.uint8, size * box_bytes).reshape(size, -1)
            for memory in memories
        ]
        self._others = [rank for rank in range(size) if rank != self._rank]

    def add_up(self, values: NDArray[Any], sums: NDArray[Any], divisor: int) -> None:
        """Write the ranks' sum of up to `most_bytes`, over `divisor`. `sums` may be `values`."""
        rank, size = self._rank, len(self._boxes)
        step = -(-len(values) // size)
        parts, results = (
            [whole[i * step :][:step] for i in range(size)] for whole in (values, sums)
        )

        def box(owner: int, number: int) -> NDArray[Any]:
            return self._boxes[owner][number, : parts[number].nbytes].view(values.dtype)

        for other in self._others:
            box(rank, other)[:] = parts[other]
        self._window.Fence()
        total, mine = parts[rank], box(rank, rank)
        with np.errstate(all="ignore"):
            for other in self._others:
                total = np.add(total, box(other, rank), out=mine)
            if divisor != 1:
                mine /= divisor
        results[rank][:] = mine
        self._window.Fence()
        for other in self._others:
            results[other][:] = box(other, other)
