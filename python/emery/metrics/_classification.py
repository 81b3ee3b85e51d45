from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_matrix, check_weights
from emery._labels import check_labels

if TYPE_CHECKING:
    from numpy.typing import NDArray


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of labels, (samples,), that are predicted rightly; or without `normalize`, a count.

    >>> accuracy_score(["cat", "dog", "dog", "dog"], ["dog", "dog", "dog", "dog"])
    0.75
    """
    _, right = _compare("accuracy_score", y_true, y_pred)
    return _combine("accuracy_score", right, sample_weight, normalize)


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean of the accuracies within each true class. If `adjusted`, chance scores 0.

    >>> balanced_accuracy_score(["cat", "dog", "dog", "dog"], ["dog", "dog", "dog", "dog"])
    0.5
    """
    who = "balanced_accuracy_score"
    truth, right = _compare(who, y_true, y_pred)
    weights = check_weights(who, sample_weight, len(truth))
    classes = np.unique(truth, return_inverse=True)[1]
    sizes = np.bincount(classes, weights)
    hits = np.bincount(classes, right if weights is None else right * weights)
    recalls = hits[sizes > 0] / sizes[sizes > 0]
    chance = 1 / len(recalls) if adjusted else 0
    return float((recalls.mean() - chance) / (1 - chance))


def log_loss(
    y_true: Any,
    y_proba: Any,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The mean of minus the log of the probability given to the true label.

    `y_proba` is (samples, classes), with the classes in sorted order, or for two classes the
    probability of the greater, (samples,). `labels` lists the classes if `y_true` lacks some.

    >>> round(log_loss([0, 1], [[0.5, 0.5], [0.5, 0.5]]), 4)
    0.6931
    """
    who = "log_loss"
    truth = check_labels(who, y_true, "y_true")
    classes = np.unique(truth if labels is None else check_labels(who, labels, "labels"))
    given = check_matrix(who, np.c_[y_proba] if np.ndim(y_proba) == 1 else y_proba, "y_proba")
    given = np.c_[1 - given, given] if given.shape[1] == 1 else given
    if given.shape != (len(truth), len(classes)):
        raise ValueError(
            f"{who}: y_proba must have shape (samples, classes), {len(truth), len(classes)}, "
            f"but has shape {given.shape}; pass labels if y_true lacks a class"
        )
    if not (known := np.isin(truth, classes)).all():
        raise ValueError(f"{who}: y_true holds {truth[~known][0]}, which is not in labels")
    if given.min() < 0 or given.max() > 1:
        raise ValueError(
            f"{who}: y_proba must lie from 0 to 1, but spans {given.min()} to {given.max()}"
        )
    epsilon = np.finfo(given.dtype).eps
    if not np.allclose(given.sum(axis=1), 1, rtol=np.sqrt(epsilon)):
        warnings.warn(f"{who}: the rows of y_proba do not sum to one", stacklevel=2)
    chosen = given[np.arange(len(truth)), np.searchsorted(classes, truth)]
    losses = -np.log(chosen.clip(epsilon, 1 - epsilon), dtype=np.float64)
    return _combine(who, losses, sample_weight, normalize)


def _compare(who: str, y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The true labels, and which of them were predicted."""
    truth = check_labels(who, y_true, "y_true")
    predicted = check_labels(who, y_pred, "y_pred", rows=len(truth))
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"{who}: labels must be all strings or all numbers, "
            f"but y_true holds {truth.item(0)!r} and y_pred {predicted.item(0)!r}"
        )
    return truth, truth == predicted


def _combine(who: str, values: NDArray[Any], sample_weight: Any, normalize: bool) -> float:
    weights = check_weights(who, sample_weight, len(values))
    if normalize:
        return float(np.average(values, weights=weights))
    return float(np.sum(values if weights is None else values * weights))
