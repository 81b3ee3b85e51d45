"""Scores of predictions, under scikit-learn's names."""

from emery.metrics._classification import accuracy_score, balanced_accuracy_score, log_loss

__all__ = ["accuracy_score", "balanced_accuracy_score", "log_loss"]
