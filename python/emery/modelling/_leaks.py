"""Finds columns that give the target away."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from numpy.typing import NDArray

_MOST_ROWS = 4000
_FEWEST_ROWS = 20  # With fewer, a column is often right by chance.
_ERROR_LEFT = 0.03  # A column is suspect if it leaves no more of the baseline's error than this.


def find_leaks(
    typed: Any, kinds: Mapping[str, str], targets: NDArray[Any], rows: NDArray[np.intp]
) -> Iterator[str]:
    """The columns from which alone a tree, fitted on half of `rows`, predicts the other half.

    `targets` has a float, or the integer code of a class, for each row of the table.
    """
    if len(rows) < _FEWEST_ROWS:
        return
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    known, unknown = targets[rows[::2]], targets[rows[1::2]]
    regression = targets.dtype.kind == "f"

    def error(guess: Any) -> float:
        return float(np.mean(np.square(guess - unknown) if regression else guess != unknown))

    trivial = error(known.mean() if regression else np.bincount(known).argmax())
    for name, cells in typed.iloc[rows][list(kinds)].items():
        ranks = _rank(cells)
        if error(_as_a_tree_predicts(ranks[::2], known, ranks[1::2])) < _ERROR_LEFT * trivial:
            yield name


def _rank(cells: Any) -> NDArray[np.intp]:
    """Ranks serve every kind of column, and make a gap a value of its own, the lowest."""
    if cells.dtype.kind != "f":
        return np.asarray(cells.factorize(sort=True)[0] + 1)
    return np.unique(np.fmax(cells.to_numpy(), -np.inf), return_inverse=True)[1]


def _as_a_tree_predicts(seen: NDArray[Any], targets: NDArray[Any], new: NDArray[Any]) -> Any:
    """Fully grown on one column, it gives the mean or the commonest class of the nearest rank."""
    counts = np.bincount(seen, minlength=new.max() + 1)
    values = np.flatnonzero(counts > 0)
    shares = np.diff((values[:-1] + values[1:]) // 2, prepend=-1, append=len(counts) - 1)
    nearest = np.arange(len(values)).repeat(shares)  # For each rank, a place among the values.
    if targets.dtype.kind == "f":
        answers: Any = np.bincount(nearest[seen], targets) / counts[values]
    else:
        classes = targets.max() + 1
        votes = np.bincount(nearest[seen] * classes + targets, minlength=len(values) * classes)
        answers = votes.reshape(-1, classes).argmax(axis=1)
    return answers[nearest[new]]
