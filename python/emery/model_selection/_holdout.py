"""Sets random rows aside."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from emery._labels import Codes
from emery._parameters import (
    BOOLEAN,
    NONE,
    SEED,
    Seed,
    above,
    check_argument,
    check_parameters,
    integer,
    make_random_state,
)
from emery._rows import apportion, count_rows, rows_by_class, take_rows
from emery.model_selection._folds import Rows, Split, Splitter, encode_column

if TYPE_CHECKING:
    from collections.abc import Mapping

Size: TypeAlias = "int | float | None"

_SIZE = integer(1) | above(0, below=1)


def train_test_split(
    *arrays: Any,
    test_size: Size = None,
    train_size: Size = None,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Each array's training part and then its test part, in the array's own kind of container.

    A size is a number of rows or a share. One that is None takes the rest; if both are, a quarter
    is tested. Labels given as `stratify` keep their shares, and each keeps a row for training.

    >>> train_test_split([1, 2, 3, 4], ["a", "b", "c", "d"], shuffle=False)
    [[1, 2, 3], [4], ['a', 'b', 'c'], ['d']]
    """
    who = "train_test_split"
    counts = _count_pair(who, count_rows(who, *arrays), train_size, test_size, 0.25)
    return _split_arrays(who, arrays, counts, random_state, shuffle, stratify)


def train_val_test_split(
    *arrays: Any,
    val_size: int | float = 0.2,
    test_size: int | float = 0.2,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Like `train_test_split`, with a validation part between the two. Shares are of all rows.

    >>> train_val_test_split([1, 2, 3, 4, 5], shuffle=False)
    [[1, 2, 3], [4], [5]]
    """
    who = "train_val_test_split"
    rows = count_rows(who, *arrays)
    counts = count_parts(who, rows, {"val_size": val_size, "test_size": test_size})
    return _split_arrays(who, arrays, counts, random_state, shuffle, stratify)


class ShuffleSplit(Splitter):
    """Independent random splits, sized as by `train_test_split`; by default a tenth is tested.

    >>> [len(test) for train, test in ShuffleSplit(3).split(range(20))]
    [2, 2, 2]
    """

    _rules: ClassVar = {
        "n_splits": integer(1),
        "test_size": NONE | _SIZE,
        "train_size": NONE | _SIZE,
        "random_state": SEED,
    }

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: Size = None,
        train_size: Size = None,
        random_state: Seed = None,
    ) -> None:
        self.n_splits, self.test_size, self.train_size = n_splits, test_size, train_size
        self.random_state = random_state
        check_parameters(self, self._rules)

    def _split(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        counts = _count_pair(self._name, rows, self.train_size, self.test_size, 0.1)
        codes, random = self._strata(y), make_random_state(self.random_state)
        for _ in range(self.n_splits):
            train, test = draw_parts(self._name, rows, counts, random, codes)
            yield train, test

    def _strata(self, y: Any) -> Codes | None:
        return None


class StratifiedShuffleSplit(ShuffleSplit):
    """`ShuffleSplit` in whose parts the classes of y keep their shares.

    >>> y = np.array([0, 0, 0, 0, 1, 1])
    >>> [sorted(y[test].tolist()) for _, test in StratifiedShuffleSplit(1, test_size=3).split(y, y)]
    [[0, 0, 1]]
    """

    def _strata(self, y: Any) -> Codes:
        return _encode_strata(self._name, y, "y")


def count_parts(who: str, rows: int, sizes: Mapping[str, int | float]) -> list[int]:
    """The number of rows left for training, and then of each named part, rounded up."""
    for name, size in sizes.items():
        check_argument(who, name, size, _SIZE)
    counts = [int(s) if isinstance(s, Integral) else math.ceil(s * rows) for s in sizes.values()]
    if sum(counts) >= rows:
        asked = " and ".join(f"{name}={size}" for name, size in sizes.items())
        raise ValueError(f"{who}: with n_samples={rows}, {asked} would leave none for training")
    return [rows - sum(counts), *counts]


def draw_parts(
    who: str, rows: int, counts: Sequence[int], random: np.random.RandomState, codes: Codes | None
) -> list[Rows]:
    """Disjoint random rows, as many as each count. The first part gets a row of every class."""
    if codes is None:  # The last part is drawn first, so that it does not depend on the others.
        order, bounds = random.permutation(rows), accumulate(reversed(counts), initial=0)
        return [order[start:stop] for start, stop in pairwise(bounds)][::-1]
    members = [random.permutation(each) for each in rows_by_class(codes)]
    if counts[0] < len(members):
        raise ValueError(
            f"{who}: {rows:,} rows are too few to set {sum(counts[1:]):,} aside, "
            f"and train on each of {len(members):,} classes with {counts[0]:,}"
        )
    left = np.array([len(each) for each in members])
    parts = []
    # Rows that no part wants are set aside like a part, and training gets what remains.
    for count in [*counts[:0:-1], rows - sum(counts)]:
        shares = apportion(count, left, random, most=left - 1)
        left -= shares
        parts.append(
            [each[start : start + n] for each, start, n in zip(members, left, shares, strict=True)]
        )
    parts[-1] = [each[:end] for each, end in zip(members, left, strict=True)]
    return [random.permutation(np.concatenate(part)) for part in parts][::-1]


def _count_pair(
    who: str, rows: int, train_size: Size, test_size: Size, default: float
) -> list[int]:
    if train_size is None:
        return count_parts(who, rows, {"test_size": default if test_size is None else test_size})
    check_argument(who, "train_size", train_size, _SIZE)
    train = int(train_size if isinstance(train_size, Integral) else train_size * rows)
    if test_size is None:
        most, test = rows - 1, rows - train
    else:
        most, test = count_parts(who, rows, {"test_size": test_size})
    if not 0 < train <= most:
        raise ValueError(
            f"{who}: train_size must give from 1 to {most} of the {rows} rows, but gives {train}"
        )
    return [train, test]


def _encode_strata(who: str, labels: Any, name: str) -> Codes:
    """Several columns of labels count as one label for each combination."""
    if np.ndim(labels) == 2:
        columns = [encode_column(who, column, name) for column in np.asarray(labels).T]
        labels = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
    return encode_column(who, labels, name)


def _split_arrays(
    who: str, arrays: Sequence[Any], counts: list[int], seed: Seed, shuffle: bool, stratify: Any
) -> list[Any]:
    check_argument(who, "random_state", seed, SEED)
    check_argument(who, "shuffle", shuffle, BOOLEAN)
    rows = count_rows(who, *arrays, stratify)
    if shuffle:
        codes = None if stratify is None else _encode_strata(who, stratify, "stratify")
        parts = draw_parts(who, rows, counts, make_random_state(seed), codes)
    elif stratify is None:
        parts = np.split(np.arange(rows), np.cumsum(counts))[:-1]
    else:
        raise ValueError(f"{who}: stratify needs shuffle=True")
    return [take_rows(array, part) for array in arrays for part in parts]
