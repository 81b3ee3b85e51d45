"""Scores of predictions, under scikit-learn's names."""

from emery.metrics._classification import accuracy_score, balanced_accuracy_score, log_loss
from emery.metrics.pairwise import euclidean_distances, pairwise_distances

__all__ = [
    "accuracy_score",
    "balanced_accuracy_score",
    "euclidean_distances",
    "log_loss",
    "pairwise_distances",
]
