"""The three counts from which precision, recall and their relatives follow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery.metrics._common import encode_together, locate_labels

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Outcomes(NamedTuple):
    """For each label, the weight of the rows that rightly get it, that get it and that have it."""

    labels: NDArray[Any]
    hits: NDArray[Any]
    predicted: NDArray[Any]
    actual: NDArray[Any]

    def select(self, who: str, labels: Any) -> Outcomes:
        """These labels, in this order, with zeros for those that do not occur."""
        if labels is None:
            return self
        chosen = locate_labels(who, labels, self.labels)
        return Outcomes(np.asarray(labels), *(np.append(each, 0)[chosen] for each in self[1:]))

    def pool(self) -> Outcomes:
        return Outcomes(self.labels[:1], *(each.sum(keepdims=True) for each in self[1:]))


def count_outcomes(
    truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None
) -> Outcomes:
    """Counts in vectors of labels, or in the columns of boolean matrices."""
    if truth.ndim == 2:
        marks = truth & predicted, predicted, truth
        sums = (m.sum(0) if weights is None else np.einsum("ij,i", m, weights) for m in marks)
        return Outcomes(np.arange(truth.shape[1]), *sums)
    classes, (actual, guessed) = encode_together(truth, predicted)
    size = len(classes)
    if size * size <= len(truth):  # One pass fills the confusion matrix, if that is small.
        matrix = np.bincount(actual * size + guessed, weights, size * size).reshape(size, size)
        return Outcomes(classes, matrix.diagonal(), matrix.sum(0), matrix.sum(1))
    hits = np.where(actual == guessed, actual, size)
    sums = (np.bincount(codes, weights, size)[:size] for codes in (hits, guessed, actual))
    return Outcomes(classes, *sums)
