"""Draws the pairs of rows that a ranker learns from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import Tensor
from emery.neural_network._network import Batches

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Pairs:
    """Gives each row a random partner of the same query and another relevance.

    A query of n rows has up to n² / 2 pairs, so they are never listed. Sorted by query and then
    relevance, a row's partners are its query's run of places without its own level's run.
    """

    def __init__(self, queries: NDArray[Any], relevance: NDArray[Any]) -> None:
        self._rows = np.lexsort((relevance, queries))
        queries, relevance = queries[self._rows], relevance[self._rows]
        new_query = queries[1:] != queries[:-1]
        self._query_start, query_size = _runs(new_query)
        self._level_start, self._level_size = _runs(new_query | (relevance[1:] != relevance[:-1]))
        self._choices = query_size - self._level_size
        self._places = np.flatnonzero(self._choices)

    def __len__(self) -> int:
        return len(self._places)

    def draw(self, random: np.random.RandomState) -> NDArray[Any]:
        """The rows (less relevant, more relevant) of each pair, (pairs, 2), in a random order."""
        places = random.permutation(self._places)
        partners = self._query_start[places] + random.randint(self._choices[places])
        partners += np.where(partners >= self._level_start[places], self._level_size[places], 0)
        return self._rows.take(np.sort(np.column_stack([places, partners])))


class PairBatches:
    """Batches of features (size, 2, features) and relevance (size, 2), drawn anew each epoch."""

    def __init__(
        self,
        X: NDArray[Any],
        relevance: NDArray[Any],
        pairs: Pairs,
        size: int,
        random: np.random.RandomState,
    ) -> None:
        self._X, self._relevance, self._pairs = X, relevance, pairs
        self._size, self._random = size, random

    def __len__(self) -> int:
        return -(-len(self._pairs) // self._size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        rows = self._pairs.draw(self._random)
        return iter(Batches(self._X, self._relevance, rows, self._size, None))


def _runs(changes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The start and the size of each place's run, given which places differ from the next."""
    bounds = np.flatnonzero(np.r_[True, changes, True])
    sizes = np.diff(bounds)
    return bounds[:-1].repeat(sizes), sizes.repeat(sizes)
