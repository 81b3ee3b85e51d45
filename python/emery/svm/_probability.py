"""Class probabilities from the decisions between pairs of classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from emery._inputs import Floats

_MOST_STEPS = 100
_LEAST_CHANCE = 1e-7


def fit_sigmoid(decisions: Floats, positive: Any) -> tuple[float, float]:
    """Platt's A and B, for which 1 / (1 + exp(A decision + B)) is the chance of `positive`."""
    positives = positive.sum()
    negatives = len(positive) - positives
    # Targets short of 0 and 1 keep the fit finite when the decisions separate the classes.
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.stack([decisions, np.ones(len(decisions))])

    def loss(terms: Floats) -> float:
        logits = terms[0] * decisions + terms[1]
        return float((np.logaddexp(0, logits) - (1 - targets) * logits).sum())

    terms = np.array([0, np.log((negatives + 1) / (positives + 1))])
    current = loss(terms)
    for _ in range(_MOST_STEPS):
        chances = _falling_sigmoid(terms[0] * decisions + terms[1])
        gradient = (design * (targets - chances)).sum(axis=1)
        hessian = np.einsum("in,jn->ij", design * chances * (1 - chances), design)
        step = np.linalg.solve(hessian + 1e-12 * (1 + hessian.trace()) * np.eye(2), gradient)
        if step @ gradient < 1e-10 * len(decisions):
            break
        while (lower := loss(terms - step)) > current:
            step /= 2
        terms, current = terms - step, lower
    return float(terms[0]), float(terms[1])


def class_probabilities(logits: Floats, classes: int) -> Floats:
    """Couple the pairs' chances by the second method of Wu, Lin and Weng (2004).

    `logits` is A decision + B for each pair of classes i < j, and the result is (queries, classes).
    """
    chances = _falling_sigmoid(logits).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    if classes == 2:
        return np.hstack([chances, 1 - chances])
    # Minimise the sum of (r_ji p_i - r_ij p_j)² where the p sum to 1. Adding a matrix of ones
    # keeps the minimum where it is, and makes the system definite.
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(logits), classes, classes))
    beats[:, first, second], beats[:, second, first] = chances, 1 - chances
    system = 1 - beats * beats.transpose(0, 2, 1)
    system[:, range(classes), range(classes)] += np.einsum("qji,qji->qi", beats, beats)
    shares = np.maximum(np.linalg.solve(system, np.ones(classes)), np.finfo(np.float64).eps)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _falling_sigmoid(logits: Floats) -> Floats:
    return np.asarray((1 - np.tanh(logits / 2)) / 2)
