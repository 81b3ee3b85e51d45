"""Splitters that cut the rows into folds, each of which is tested once."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from emery import _sklearn
from emery._labels import Codes, check_labels, encode_groups
from emery._parameters import (
    BOOLEAN,
    SEED,
    Rule,
    Seed,
    check_parameters,
    integer,
    make_random_state,
)
from emery._rows import count_rows, rows_by_class

if TYPE_CHECKING:
    from numpy.typing import NDArray

Rows: TypeAlias = "NDArray[np.intp]"
Split: TypeAlias = "tuple[Rows, Rows]"


class Splitter:
    """The base class of splitters, whose attributes are their constructor's arguments."""

    _rules: ClassVar[Mapping[str, Rule]]
    n_splits: int

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """The indices of the training rows and of the test rows, for each split."""
        return self._split(count_rows(self._name, X, y, groups), y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{k}={v!r}' for k, v in sorted(vars(self).items()))})"

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _split(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        raise NotImplementedError


class _Folds(Splitter):
    _rules: ClassVar = {"n_splits": integer(2), "shuffle": BOOLEAN, "random_state": SEED}

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None
    ) -> None:
        self.n_splits, self.shuffle, self.random_state = n_splits, shuffle, random_state
        check_parameters(self, self._rules)
        if random_state is not None and not shuffle:
            raise ValueError(f"{self._name}: random_state has no effect unless shuffle=True")

    def _split(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        folds = self._assign(rows, y, groups)
        for fold in range(self.n_splits):
            tested = folds == fold
            yield (~tested).nonzero()[0], tested.nonzero()[0]

    def _assign(self, rows: int, y: Any, groups: Any) -> NDArray[Any]:
        """Each row's fold."""
        raise NotImplementedError

    def _numbers(self) -> NDArray[Any]:
        return np.arange(self.n_splits, dtype=np.min_scalar_type(self.n_splits))

    def _sizes(self, count: int, first: int = 0) -> list[int]:
        """How many of `count` things each fold gets, if they are dealt round from fold `first`."""
        folds = self.n_splits
        return [len(range((fold - first) % folds, count, folds)) for fold in range(folds)]

    def _deal(self, count: int) -> NDArray[Any]:
        """Folds for `count` things, in runs of nearly one length unless they are shuffled."""
        runs = self._numbers().repeat(self._sizes(count))
        if self.shuffle:
            runs[make_random_state(self.random_state).permutation(count)] = runs.copy()
        return runs

    def _require(self, count: int, things: str) -> None:
        if count < self.n_splits:
            raise ValueError(
                f"{self._name}: n_splits={self.n_splits} is more than {things}={count}"
            )


class KFold(_Folds):
    """Folds of consecutive rows or, with `shuffle`, of random ones.

    >>> [test.tolist() for train, test in KFold(2).split(range(5))]
    [[0, 1, 2], [3, 4]]
    """

    def _assign(self, rows: int, y: Any, groups: Any) -> NDArray[Any]:
        self._require(rows, "n_samples")
        return self._deal(rows)


class StratifiedKFold(_Folds):
    """Folds in each of which the classes of y keep their shares.

    >>> [test.tolist() for train, test in StratifiedKFold(2).split(range(6), [0, 0, 0, 0, 1, 1])]
    [[0, 1, 4], [2, 3, 5]]
    """

    def _assign(self, rows: int, y: Any, groups: Any) -> NDArray[Any]:
        self._require(rows, "n_samples")
        members = rows_by_class(encode_column(self._name, y, "y"))
        sizes = [len(each) for each in members]
        self._require(max(sizes), "the size of the largest class")
        if min(sizes) < self.n_splits:
            message = f"the least populated class has {min(sizes)} rows, so some folds lack it"
            _sklearn.warn(UserWarning, f"{self._name}: {message}")
        random = make_random_state(self.random_state) if self.shuffle else None
        folds, dealt = np.empty(rows, self._numbers().dtype), 0
        # Class after class, rows are dealt round the folds, which decides how many each fold gets.
        for each in sorted(members, key=lambda each: each[0]):
            counts = self._sizes(len(each), first=dealt)
            runs = self._numbers().repeat(counts)
            folds[each] = runs if random is None else runs[random.permutation(len(each))]
            dealt += len(each)
        return folds


class GroupKFold(_Folds):
    """Folds that keep each group's rows together.

    They get nearly the same number of rows or, with `shuffle`, of random groups.

    >>> [test.tolist() for train, test in GroupKFold(2).split(range(4), groups=[7, 8, 7, 9])]
    [[0, 2], [1, 3]]
    """

    def _assign(self, rows: int, y: Any, groups: Any) -> NDArray[Any]:
        codes = encode_column(self._name, groups, "groups")
        sizes = np.bincount(codes)
        self._require(len(sizes), "the number of groups")
        if self.shuffle:
            return self._deal(len(sizes)).take(codes)
        folds = np.empty(len(sizes), self._numbers().dtype)
        loads = [(0, fold) for fold in range(self.n_splits)]
        for group in np.argsort(sizes, kind="stable")[::-1].tolist():
            load, lightest = loads[0]
            folds[group] = lightest
            heapq.heapreplace(loads, (load + sizes.item(group), lightest))
        return folds.take(codes)


class LeaveOneOut(Splitter):
    """Each row is a fold.

    >>> [train.tolist() for train, test in LeaveOneOut().split(range(3))]
    [[1, 2], [0, 2], [0, 1]]
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return count_rows(self._name, X)

    def _split(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        if rows < 2:
            raise ValueError(f"{self._name}: needs two rows, but n_samples={rows}")
        return KFold(rows)._split(rows, y, groups)


def encode_column(who: str, data: Any, name: str) -> Codes:
    if data is None:
        raise ValueError(f"{who}: needs {name}, but that is None")
    distinct, codes = encode_groups(who, data, name)
    # Fractions that never recur are a regression's targets, which cannot be strata.
    if name != "groups" and isinstance(distinct[0], float) and np.bincount(codes).min() == 1:
        check_labels(who, data, name)
    return codes
