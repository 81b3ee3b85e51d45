"""Plots of data, training and results, drawn with matplotlib.

Each function draws on the Axes `ax`, or on a new figure's, and returns it.
"""

from emery.plot._classification import confusion_matrix, precision_recall_curve, roc_curve
from emery.plot._dendrogram import dendrogram
from emery.plot._learning import history, learning_curve
from emery.plot._points import decision_regions, pairs, projection, residuals

__all__ = [
    "confusion_matrix",
    "decision_regions",
    "dendrogram",
    "history",
    "learning_curve",
    "pairs",
    "precision_recall_curve",
    "projection",
    "residuals",
    "roc_curve",
]
