"""Scores of predicted probabilities and decision values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _sklearn
from emery._labels import check_labels
from emery._parameters import BOOLEAN, check_argument, integer, one_of
from emery.metrics._common import (
    check_same_shape,
    check_scores,
    check_truth,
    combine,
    encode_columns,
)
from emery.metrics._curves import find_positives

if TYPE_CHECKING:
    from numpy.typing import NDArray


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> float:
    """The mean of minus the log of the probability given to the true label.

    `y_proba`, formerly `y_pred`, is (samples, classes), with the classes in sorted order, or for
    two classes the probability of the greater, (samples,). `y_true` holds labels or one-hot rows.
    `labels` lists the classes if `y_true` lacks some.

    >>> round(log_loss([0, 1], [[0.5, 0.5], [0.5, 0.5]]), 4)
    0.6931
    """
    who = "log_loss"
    truth = check_truth(who, y_true)
    given = check_probabilities(who, y_pred if y_proba is None else y_proba, len(truth))
    if truth.ndim == 2:
        check_same_shape(who, "y_proba", truth, given)
        return combine(who, (truth * _surprise(given)).sum(1), sample_weight, normalize)
    codes = encode_columns(who, truth, labels, "y_proba", given)
    chosen = np.where(codes, given, 1 - given) if given.ndim == 1 else _pick(given, codes)
    return combine(who, _surprise(chosen), sample_weight, normalize)


def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance of the probabilities from the one-hot truth; for two classes, half.

    `y_proba` is as for `log_loss`, but a vector is the probability of `pos_label`.

    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    who = "brier_score_loss"
    check_argument(who, "scale_by_half", scale_by_half, BOOLEAN | one_of("auto"))
    truth = check_labels(who, y_true, "y_true")
    errors = check_probabilities(who, y_proba, len(truth)).astype(np.float64)
    if errors.ndim == 1:
        if pos_label is None and truth.dtype.kind in "iuf" and truth.max() > 1:
            pos_label = truth.max()
        losses = 2 * (errors - find_positives(who, truth, pos_label, only_two=True)) ** 2
    else:
        errors[np.arange(len(truth)), encode_columns(who, truth, labels, "y_proba", errors)] -= 1
        losses = np.einsum("ij,ij->i", errors, errors)
    halve = errors.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return combine(who, losses, sample_weight) / (2 if halve else 1)


def hinge_loss(
    y_true: Any, pred_decision: Any, *, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean by which the true label's lead over the best other one falls short of 1.

    `pred_decision` is (samples, classes), or for two classes the lead of the greater, (samples,).

    >>> hinge_loss([0, 1], [-2.0, 0.5])
    0.25
    """
    who = "hinge_loss"
    truth = check_labels(who, y_true, "y_true")
    scores = check_scores(who, pred_decision, "pred_decision", len(truth)).astype(np.float64)
    codes = encode_columns(who, truth, labels, "pred_decision", scores)
    if scores.ndim == 1:
        leads = scores * (2 * codes - 1)
    else:
        own = _pick(scores, codes)
        scores[np.arange(len(truth)), codes] = -np.inf
        leads = own - _pick(scores, scores.argmax(axis=1))
    return combine(who, np.maximum(1 - leads, 0), sample_weight)


def top_k_accuracy_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The share of rows whose label is among the `k` highest of `y_score`, (samples, classes).

    Of tied labels the greater ranks higher.

    >>> top_k_accuracy_score([0, 1, 2], [[2, 1, 0]] * 3, normalize=False)
    2.0
    """
    who = "top_k_accuracy_score"
    check_argument(who, "k", k, integer(1))
    truth = check_labels(who, y_true, "y_true")
    scores = check_scores(who, y_score, "y_score", len(truth))
    codes = encode_columns(who, truth, labels, "y_score", scores)
    if scores.ndim == 1:
        threshold = 0.5 if scores.min() >= 0 and scores.max() <= 1 else 0
        ahead = (scores > threshold) != codes
    else:
        own, is_later = _pick(scores, codes)[:, None], np.arange(scores.shape[1]) > codes[:, None]
        ahead = np.einsum("ij->i", (scores > own) | (is_later & (scores == own)), dtype=np.intp)
    return combine(who, ahead < k, sample_weight, normalize)


def check_probabilities(who: str, data: Any, rows: int) -> NDArray[Any]:
    given = check_scores(who, data, "y_proba", rows)
    given = given if given.dtype.kind == "f" else given.astype(np.float64)
    if given.min() < 0 or given.max() > 1:
        raise ValueError(
            f"{who}: y_proba must lie from 0 to 1, but spans {given.min()} to {given.max()}"
        )
    slack = np.sqrt(np.finfo(given.dtype).eps)
    if given.ndim == 2 and abs(np.einsum("ij->i", given) - 1).max() > slack:
        _sklearn.warn(UserWarning, f"{who}: the rows of y_proba do not sum to one")
    return given


def _pick(matrix: NDArray[Any], columns: NDArray[np.intp]) -> NDArray[Any]:
    return matrix.ravel().take(np.arange(0, matrix.size, matrix.shape[1]) + columns)


def _surprise(probabilities: NDArray[Any]) -> NDArray[Any]:
    epsilon = np.finfo(probabilities.dtype).eps
    return np.asarray(-np.log(probabilities.clip(epsilon, 1 - epsilon), dtype=np.float64))
