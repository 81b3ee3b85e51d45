from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_weights
from emery._parameters import Seed, integer, make_random_state
from emery._rows import apportion, count_rows, rows_by_class, take_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray


def resample(
    *arrays: Any,
    replace: bool = True,
    n_samples: int | None = None,
    random_state: Seed = None,
    stratify: Any = None,
    sample_weight: Any = None,
) -> Any:
    """Draw the same random rows from each array: by default, one bootstrap sample.

    Labels given as `stratify` keep their shares. Otherwise, when drawing with replacement,
    `sample_weight` sets each row's chance. Several arrays come back in a list.

    >>> sorted(resample([5, 5, 7, 7], n_samples=2, stratify=[0, 0, 1, 1]))
    [5, 7]
    """
    if not arrays:
        return None
    rows = count_rows("resample", *arrays, stratify)
    count = rows if n_samples is None else n_samples
    allowed = integer(0) if replace else integer(0, rows)
    if not allowed.accepts(count):
        raise ValueError(f"resample: n_samples must be {allowed.description}, but is {count!r}")
    random = make_random_state(random_state)
    weights = check_weights("resample", sample_weight, rows)
    if weights is not None and (stratify is not None or not replace):
        raise NotImplementedError("resample: sample_weight needs replace=True and no stratify")
    if stratify is None:
        chances = None if weights is None else weights / weights.sum()
        chosen = random.choice(rows, count, replace, chances)
    else:
        chosen = _draw_by_class(np.asarray(stratify), count, replace, random)
    drawn = [take_rows(array, chosen) for array in arrays]
    return drawn if len(drawn) > 1 else drawn[0]


def shuffle(*arrays: Any, random_state: Seed = None, n_samples: int | None = None) -> Any:
    """Put the rows of each array in the same random order, and keep the first `n_samples`.

    >>> shuffle([1, 2, 3], ["a", "b", "c"], random_state=0)
    [[3, 2, 1], ['c', 'b', 'a']]
    """
    return resample(*arrays, replace=False, n_samples=n_samples, random_state=random_state)


def _draw_by_class(
    labels: NDArray[Any], count: int, replace: bool, random: np.random.RandomState
) -> NDArray[np.int64]:
    codes = np.unique(labels, return_inverse=True, axis=0 if labels.ndim > 1 else None)[1].ravel()
    members, shares = rows_by_class(codes), apportion(count, np.bincount(codes), random)
    drawn = [random.choice(m, share, replace) for m, share in zip(members, shares, strict=True)]
    return random.permutation(np.concatenate(drawn))
