"""Scores of predicted labels that come from the whole confusion matrix."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_weights
from emery._labels import encode_labels
from emery._parameters import NONE, check_argument, one_of
from emery.metrics._common import (
    check_predictions,
    combine,
    encode_together,
    locate_labels,
    warn_undefined,
)
from emery.metrics._counts import count_outcomes

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SUMMED_AXES = {"true": 1, "pred": 0, "all": None}
_DISAGREEMENT_POWERS = {"linear": 1, "quadratic": 2}


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of labels, (samples,), that are predicted rightly; or without `normalize`, a count.

    In a matrix of zeros and ones, (samples, labels), the whole row must be right.

    >>> accuracy_score(["cat", "dog", "dog", "dog"], ["dog", "dog", "dog", "dog"])
    0.75
    """
    who = "accuracy_score"
    return combine(who, _right_rows(who, y_true, y_pred), sample_weight, normalize)


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share, or count, of the rows that `accuracy_score` finds wrong.

    >>> zero_one_loss([0, 1, 1, 1], [1, 1, 1, 1])
    0.25
    """
    who = "zero_one_loss"
    return combine(who, ~_right_rows(who, y_true, y_pred), sample_weight, normalize)


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of single labels, in a vector or a matrix of zeros and ones, that are wrong.

    >>> hamming_loss([[0, 1], [1, 1]], [[0, 1], [1, 0]])
    0.25
    """
    truth, predicted = check_predictions("hamming_loss", y_true, y_pred)
    wrong = truth != predicted
    return combine("hamming_loss", wrong if wrong.ndim == 1 else wrong.mean(1), sample_weight)


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean of the accuracies within each true class. If `adjusted`, chance scores 0.

    >>> balanced_accuracy_score(["cat", "dog", "dog", "dog"], ["dog", "dog", "dog", "dog"])
    0.5
    """
    who = "balanced_accuracy_score"
    truth, predicted = check_predictions(who, y_true, y_pred, multilabel=False)
    weights = check_weights(who, sample_weight, len(truth))
    codes, right = encode_labels(truth)[1], truth == predicted
    sizes = np.bincount(codes, weights)
    hits = np.bincount(codes, right if weights is None else right * weights)
    recalls = hits[sizes > 0] / sizes[sizes > 0]
    chance = 1 / len(recalls) if adjusted else 0
    return float((recalls.mean() - chance) / (1 - chance))


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> NDArray[Any]:
    """How often each true label (row) met each predicted label (column).

    `labels` chooses and orders them; by default all are there, sorted. `normalize` divides by the
    sums over each "true" label, each "pred" label or "all".

    >>> confusion_matrix(["cat", "dog", "dog"], ["dog", "dog", "dog"]).tolist()
    [[0, 1], [0, 2]]
    """
    who = "confusion_matrix"
    check_argument(who, "normalize", normalize, NONE | one_of(*_SUMMED_AXES))
    matrix = _confusion(who, y_true, y_pred, labels, sample_weight)
    if normalize is None:
        return matrix
    sums = matrix.sum(_SUMMED_AXES[normalize], keepdims=True)
    shares: NDArray[Any] = matrix / np.where(sums == 0, 1, sums)
    return shares


def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The correlation of true and predicted labels: 1 if all are right, and 0 by chance.

    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    who = "matthews_corrcoef"
    pair = check_predictions(who, y_true, y_pred, multilabel=False)
    counts = count_outcomes(*pair, check_weights(who, sample_weight, len(pair[0])))
    actual, predicted = (
        counts.actual / counts.actual.sum(),
        counts.predicted / counts.predicted.sum(),
    )
    covariance = counts.hits.sum() / counts.actual.sum() - (actual * predicted).sum()
    variances = (1 - (actual**2).sum()) * (1 - (predicted**2).sum())
    return float(covariance / math.sqrt(variances)) if variances > 0 else 0.0


def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Any = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """One minus the disagreement of two labellings, as a share of what chance would give.

    With "linear" or "quadratic" `weights`, labels that lie further apart disagree more.

    >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    who = "cohen_kappa_score"
    check_argument(who, "weights", weights, NONE | one_of(*_DISAGREEMENT_POWERS))
    observed = _confusion(who, y1, y2, labels, sample_weight).astype(np.float64)
    gaps = abs(np.subtract.outer(np.arange(len(observed)), np.arange(len(observed))))
    costs = gaps > 0 if weights is None else gaps ** _DISAGREEMENT_POWERS[weights]
    by_chance = (costs * np.outer(observed.sum(1), observed.sum(0))).sum()
    if by_chance == 0:
        warn_undefined(who, f"chance gives no disagreement, so kappa is {replace_undefined_by}")
        return replace_undefined_by
    return float(1 - (costs * observed).sum() * observed.sum() / by_chance)


def _right_rows(who: str, y_true: Any, y_pred: Any) -> NDArray[np.bool_]:
    truth, predicted = check_predictions(who, y_true, y_pred)
    right: NDArray[np.bool_] = truth == predicted
    return right if right.ndim == 1 else np.asarray(right.all(axis=1))


def _confusion(who: str, y_true: Any, y_pred: Any, labels: Any, sample_weight: Any) -> NDArray[Any]:
    pair = check_predictions(who, y_true, y_pred, multilabel=False)
    weights = check_weights(who, sample_weight, len(pair[0]))
    classes, (rows, columns) = encode_together(*pair)
    side = len(classes) + 1  # The last row and column are zeros, for labels that do not occur.
    matrix = np.bincount(rows * side + columns, weights, side * side).reshape(side, side)
    if weights is not None and np.asarray(sample_weight).dtype.kind in "biu":
        matrix = matrix.astype(np.int64)
    if labels is None:
        return matrix[:-1, :-1].copy()
    chosen = locate_labels(who, labels, classes)
    if not matrix[chosen].any():
        raise ValueError(f"{who}: y_true must hold one of the labels {labels}, but does not")
    return matrix[np.ix_(chosen, chosen)]
