"""Choosing rows for k-means to start from."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, as_native, check_matrix, check_weights
from emery._pairwise import dense
from emery._parameters import NONE, SEED, Seed, check_argument, integer, make_random_state

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights: TypeAlias = "NDArray[np.float64] | None"


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
) -> tuple[Floats, NDArray[np.int64]]:
    """Choose rows of X, dense or sparse, that are spread out, by greedy k-means++.

    Each row after the first is the best of `n_local_trials`, by default 2 + log(n_clusters), drawn
    in proportion to their weighted squared distance from those already chosen. `x_squared_norms`
    is not needed, and only its shape is checked.

    Returns the rows, (n_clusters, features), and their indices, (n_clusters,).

    >>> centres, rows = kmeans_plusplus([[0, 0], [0, 1], [9, 0], [9, 1]], 2, random_state=0)
    >>> centres[:, 0].tolist()
    [9.0, 0.0]
    """
    who = "kmeans_plusplus"
    check_argument(who, "n_clusters", n_clusters, integer(1))
    check_argument(who, "random_state", random_state, SEED)
    check_argument(who, "n_local_trials", n_local_trials, integer(1) | NONE)
    points = check_matrix(who, X, sparse=True)
    rows = points.shape[0]
    check_enough_rows(who, n_clusters, rows)
    if x_squared_norms is not None and np.shape(x_squared_norms) != (rows,):
        raise ValueError(
            f"{who}: x_squared_norms must have shape ({rows},), "
            f"but has shape {np.shape(x_squared_norms)}"
        )
    weights = check_weights(who, sample_weight, rows)
    random = make_random_state(random_state)
    chosen = choose_spread_out(points, weights, int(n_clusters), random, n_local_trials)
    return dense(points[chosen]), chosen


def check_enough_rows(who: str, clusters: int, rows: int) -> None:
    if rows < clusters:
        raise ValueError(
            f"{who}: n_clusters={clusters} needs at least as many rows, but n_samples={rows}"
        )


def choose_spread_out(
    points: Matrix,
    weights: Weights,
    count: int,
    random: np.random.RandomState,
    trials: int | None = None,
    shard: object = None,
) -> NDArray[np.int64]:
    trials = int(trials or 2 + math.log(count))  # The customary number for greedy k-means++.
    draws = random.random_sample(1 + (count - 1) * trials)
    return _core.kmeans_seed(as_native(points), weights, trials, draws, shard)


def choose_at_random(
    rows: int, weights: Weights, count: int, random: np.random.RandomState
) -> NDArray[np.int64]:
    weights = np.ones(rows) if weights is None else weights
    # With too few rows of any weight, some are used twice.
    distinct = min(count, int(np.count_nonzero(weights)))
    chosen = random.choice(rows, distinct, replace=False, p=weights / weights.sum())
    return np.resize(chosen, count)
