"""The settings that a search tries."""

from __future__ import annotations

import itertools
import math
import random as python_random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from emery import _sklearn
from emery._parameters import Seed, check_argument, integer, make_random_state

Settings = dict[str, Any]


class ParameterGrid:
    """Every combination of the values in a dict of lists, or in each of several dicts.

    >>> list(ParameterGrid({"a": [1, 2], "b": ["x"]}))
    [{'a': 1, 'b': 'x'}, {'a': 2, 'b': 'x'}]
    """

    def __init__(self, param_grid: Any) -> None:
        self.param_grid = _check_grids("ParameterGrid", param_grid, distributions=False)

    def __iter__(self) -> Iterator[Settings]:
        for grid in self.param_grid:
            for values in itertools.product(*grid.values()):
                yield dict(zip(grid, values, strict=True))

    def __len__(self) -> int:
        return sum(map(_count, self.param_grid))

    def __getitem__(self, index: int) -> Settings:
        for grid in self.param_grid:
            if 0 <= index < _count(grid):
                settings = {}
                for name, values in reversed(grid.items()):
                    index, place = divmod(index, len(values))
                    settings[name] = values[place]
                return settings
            index -= _count(grid)
        raise IndexError(f"ParameterGrid: the index must be from 0 to {len(self) - 1}")


class ParameterSampler:
    """`n_iter` random settings, from lists and from distributions that have `rvs`, like SciPy's.

    If there are only lists, no settings are drawn twice.

    >>> sorted(each["a"] for each in ParameterSampler({"a": [1, 2, 3]}, 3))
    [1, 2, 3]
    """

    def __init__(self, param_distributions: Any, n_iter: int, *, random_state: Seed = None) -> None:
        check_argument("ParameterSampler", "n_iter", n_iter, integer(1))
        grids = _check_grids("ParameterSampler", param_distributions, distributions=True)
        self.param_distributions, self.n_iter, self.random_state = grids, n_iter, random_state

    def __iter__(self) -> Iterator[Settings]:
        random, grids = make_random_state(self.random_state), self.param_distributions
        if (size := self._grid_size()) is not None:
            if size < self.n_iter:
                message = f"there are only {size} settings, fewer than n_iter={self.n_iter}"
                _sklearn.warn(UserWarning, f"ParameterSampler: {message}")
            # Python's sampling does not list the population, which may be huge.
            places = python_random.Random(random.bytes(16)).sample(range(size), len(self))
            yield from map(ParameterGrid(grids).__getitem__, places)
            return
        for _ in range(self.n_iter):
            yield {
                name: values.rvs(random_state=random)
                if hasattr(values, "rvs")
                else values[random.randint(len(values))]
                for name, values in grids[random.randint(len(grids))].items()
            }

    def __len__(self) -> int:
        return min(self.n_iter, self._grid_size() or self.n_iter)

    def _grid_size(self) -> int | None:
        grids = self.param_distributions
        if any(hasattr(values, "rvs") for grid in grids for values in grid.values()):
            return None
        return sum(map(_count, grids))


def _count(grid: Settings) -> int:
    return math.prod(map(len, grid.values()))


def _check_grids(who: str, given: Any, distributions: bool) -> list[Settings]:
    """The grids as a list, each with its names in order."""
    grids = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else [given]
    )
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError(f"{who}: needs a dict or a list of dicts, but got {given!r}")
    for name, values in (item for grid in grids for item in grid.items()):
        if distributions and hasattr(values, "rvs"):
            continue
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray):
            raise TypeError(f"{who}: {name} needs a list of values, such as [{values!r}]")
        if len(values) == 0:
            raise ValueError(f"{who}: {name} needs a value, but its list is empty")
    return [dict(sorted(grid.items())) for grid in grids]
