"""The table of counts from which every comparison of two clusterings follows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._inputs import check_matrix, check_not_negative, is_sparse
from emery._labels import Codes, encode_groups

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Pairs(NamedTuple):
    """How many ordered pairs of rows share a cluster, as integers that cannot overflow."""

    in_both: int
    in_truth: int
    in_prediction: int
    possible: int


class Contingency(NamedTuple):
    """The cells that are not empty, each with a true class, a predicted cluster and a count."""

    classes: Codes
    clusters: Codes
    counts: NDArray[Any]
    class_sizes: NDArray[Any]
    cluster_sizes: NDArray[Any]

    @classmethod
    def of_labels(cls, who: str, labels_true: Any, labels_pred: Any) -> Contingency:
        classes, truth = encode_groups(who, labels_true, "labels_true")
        clusters, predicted = encode_groups(who, labels_pred, "labels_pred")
        if len(truth) != len(predicted):
            raise ValueError(
                f"{who}: labels_true has {len(truth)} labels, but labels_pred has {len(predicted)}"
            )
        keys = truth * len(clusters)
        keys += predicted
        if len(classes) * len(clusters) <= 4 * len(keys):  # Counting beats sorting.
            counts = np.bincount(keys)
            cells = counts.nonzero()[0]
            counts = counts[cells]
        else:
            cells, counts = np.unique(keys, return_counts=True)
        return cls._of_cells(*np.divmod(cells, len(clusters)), counts)

    @classmethod
    def of_matrix(cls, who: str, data: Any) -> Contingency:
        matrix = check_matrix(who, data, "contingency", np.float64, sparse=True)
        check_not_negative(who, matrix)
        classes, clusters = matrix.nonzero()
        counts = matrix.data[matrix.data != 0] if is_sparse(matrix) else matrix[classes, clusters]
        return cls._of_cells(classes, clusters, counts)

    @classmethod
    def _of_cells(cls, classes: Codes, clusters: Codes, counts: NDArray[Any]) -> Contingency:
        sizes = (np.bincount(codes, counts).astype(counts.dtype) for codes in (classes, clusters))
        return cls(classes, clusters, counts, *sizes)

    def is_match(self) -> bool:
        """Whether the two are one partition, under different names."""
        return len(self.counts) == len(self.class_sizes) == len(self.cluster_sizes)

    def pairs(self) -> Pairs:
        rows = int(self.counts.sum())
        sizes = self.counts, self.class_sizes, self.cluster_sizes
        both, truth, prediction = (int(each @ each) - rows for each in sizes)
        return Pairs(both, truth, prediction, rows * (rows - 1))

    def entropies(self) -> tuple[float, float]:
        """Of the classes and of the clusters, in nats."""
        return _entropy(self.class_sizes), _entropy(self.cluster_sizes)

    def information(self) -> float:
        """The mutual information, in nats."""
        if min(len(self.class_sizes), len(self.cluster_sizes)) < 2:
            return 0.0
        rows = float(self.counts.sum())
        by_chance = self.class_sizes[self.classes] / rows * self.cluster_sizes[self.clusters]
        return max(0.0, float((self.counts * np.log(self.counts / by_chance)).sum() / rows))

    def expected_information(self) -> float:
        """The mean of `information` over all shuffles of one side's labels."""
        rows = int(self.counts.sum())
        sides = (np.unique(s, return_counts=True) for s in (self.class_sizes, self.cluster_sizes))
        fewer, (others, repeats) = sorted(sides, key=lambda side: len(side[0]))
        return math.fsum(
            times * (repeats * _expected_terms(size, others, rows)).sum()
            for size, times in zip(*fewer, strict=True)
        )


def _entropy(sizes: NDArray[Any]) -> float:
    shares = sizes / sizes.sum()
    return abs(float((shares * np.log(shares)).sum()))


def _expected_terms(size: int, others: NDArray[Any], rows: int) -> NDArray[np.float64]:
    """What the cell of a class of `size` and a cluster of each other size is expected to add.

    Its count is hypergeometric. The probabilities come from the ratios of consecutive ones, which
    lose no digits to large factorials, over a window that leaves out less than 1e-18 of them.
    """
    a, b = float(size), others[:, None].astype(np.float64)
    mean = a * b / rows
    reach = 10 * np.sqrt(mean) + 30
    first = np.maximum(np.floor(mean - reach), np.maximum(a + b - rows, 0))
    last = np.minimum(mean + reach, np.minimum(a, b))
    counts = first + np.arange((last - first).max() + 1)
    k = counts[:, :-1]
    ratios = np.maximum(a - k, 0) * np.maximum(b - k, 0) / ((k + 1) * (rows - a - b + k + 1))
    logs = np.zeros_like(counts)
    with np.errstate(divide="ignore"):
        np.log(ratios).cumsum(axis=1, out=logs[:, 1:])
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    terms = counts * np.log(np.maximum(counts, 1) / mean)
    expected: NDArray[np.float64] = (odds * terms).sum(axis=1) / (odds.sum(axis=1) * rows)
    return expected
