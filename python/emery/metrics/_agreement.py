"""How well two clusterings of the same rows agree, whatever their clusters are named."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import Matrix
from emery._parameters import NONE, check_argument, one_of, real
from emery.metrics._contingency import Contingency

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: DTypeLike = np.int64,
) -> Matrix:
    """The rows in each class and cluster, (classes, clusters), plus `eps`; CSR if `sparse`.

    >>> contingency_matrix(["a", "a", "b"], [0, 1, 1])
    array([[1, 1],
           [0, 1]])
    """
    who = "contingency_matrix"
    check_argument(who, "eps", eps, NONE | real(0))
    if sparse and eps is not None:
        raise ValueError(f"{who}: eps must be None for a sparse result, but is {eps}")
    table = Contingency.of_labels(who, labels_true, labels_pred)
    shape = len(table.class_sizes), len(table.cluster_sizes)
    if sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix((table.counts, (table.classes, table.clusters)), shape, dtype)
    matrix = np.zeros(shape, dtype)
    matrix[table.classes, table.clusters] = table.counts
    return matrix if eps is None else matrix + eps


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of pairs of rows that both put together, or both put apart.

    >>> rand_score([0, 0, 1, 1], [0, 0, 0, 1])
    0.5
    """
    both, truth, predicted, pairs = Contingency.of_labels(
        "rand_score", labels_true, labels_pred
    ).pairs()
    return (pairs - truth - predicted + 2 * both) / pairs if pairs else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The Rand score, rescaled so that chance gives 0 and a match gives 1.

    >>> adjusted_rand_score([0, 0, 1, 1], [0, 0, 0, 1])
    0.0
    """
    table = Contingency.of_labels("adjusted_rand_score", labels_true, labels_pred)
    if table.is_match():
        return 1.0
    both, truth, predicted, pairs = table.pairs()
    chance = truth * predicted
    return 2 * (both * pairs - chance) / ((truth + predicted) * pairs - 2 * chance)


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any) -> float:
    """The geometric mean of the precision and the recall of pairs that share a cluster.

    >>> fowlkes_mallows_score([0, 0, 1, 1], [1, 1, 0, 0])
    1.0
    """
    table = Contingency.of_labels("fowlkes_mallows_score", labels_true, labels_pred)
    both, truth, predicted, _ = table.pairs()
    return math.sqrt(both * both / (truth * predicted)) if both else 0.0


def mutual_info_score(labels_true: Any, labels_pred: Any, *, contingency: Any = None) -> float:
    """The mutual information in nats, of the labels or else of a `contingency` matrix.

    >>> round(mutual_info_score([0, 0, 1, 1], [1, 1, 0, 0]), 3)
    0.693
    """
    who = "mutual_info_score"
    if contingency is not None:
        return Contingency.of_matrix(who, contingency).information()
    return Contingency.of_labels(who, labels_true, labels_pred).information()


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """The mutual information over an average of the two entropies, from 0 to 1.

    The average is "min", "geometric", "arithmetic" or "max".

    >>> round(normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    who = "normalized_mutual_info_score"
    table = Contingency.of_labels(who, labels_true, labels_pred)
    most = _average_entropy(who, table, average_method)
    if table.is_match():
        return 1.0
    return min(1.0, table.information() / most) if most else 0.0


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """`normalized_mutual_info_score`, rescaled so that chance gives 0.

    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    who = "adjusted_mutual_info_score"
    table = Contingency.of_labels(who, labels_true, labels_pred)
    most = _average_entropy(who, table, average_method)
    if table.is_match():
        return 1.0
    if {len(table.class_sizes), len(table.cluster_sizes)} & {1, table.counts.sum()}:
        return 0.0  # With one cluster, or one for each row, every shuffle scores the same.
    chance = table.expected_information()
    return min(1.0, (table.information() - chance) / (most - chance))


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """The three scores of those names, from one count.

    >>> homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 0, 0])
    (0.0, 1.0, 0.0)
    """
    return _v_measures("homogeneity_completeness_v_measure", labels_true, labels_pred, beta)


def homogeneity_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of the classes' entropy that the clusters explain: 1 if no cluster mixes classes.

    >>> homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return _v_measures("homogeneity_score", labels_true, labels_pred)[0]


def completeness_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of the clusters' entropy that the classes explain: 1 if no class is split.

    >>> completeness_score([0, 0, 1, 2], [0, 0, 1, 1])
    1.0
    """
    return _v_measures("completeness_score", labels_true, labels_pred)[1]


def v_measure_score(labels_true: Any, labels_pred: Any, *, beta: float = 1.0) -> float:
    """The harmonic mean of homogeneity and completeness, with weight `beta` on the second.

    >>> round(v_measure_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    return _v_measures("v_measure_score", labels_true, labels_pred, beta)[2]


def _average_entropy(who: str, table: Contingency, method: str) -> float:
    check_argument(who, "average_method", method, one_of(*_AVERAGES))
    return _AVERAGES[method](*table.entropies())


def _v_measures(
    who: str, labels_true: Any, labels_pred: Any, beta: float = 1.0
) -> tuple[float, float, float]:
    check_argument(who, "beta", beta, real(0))
    table = Contingency.of_labels(who, labels_true, labels_pred)
    if table.is_match():
        return 1.0, 1.0, 1.0
    shared = table.information()
    pure, whole = (min(1.0, shared / each) if each else 1.0 for each in table.entropies())
    return pure, whole, (1 + beta) * pure * whole / (beta * pure + whole) if shared else 0.0
