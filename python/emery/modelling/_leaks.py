"""Finds columns that give the target away."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery.tree import DecisionTreeClassifier, DecisionTreeRegressor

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
    tree = DecisionTreeRegressor if regression else DecisionTreeClassifier
    for name, cells in typed.iloc[rows][list(kinds)].items():
        # Ranks serve every kind, and make a gap a value of its own.
        ranks = cells.factorize(sort=True)[0].astype(float)[:, None]
        guess = tree(random_state=0).fit(ranks[::2], known).predict(ranks[1::2])
        if error(guess) < _ERROR_LEFT * trivial:
            yield name
