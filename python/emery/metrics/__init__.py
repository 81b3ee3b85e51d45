"""Scores of predictions, under scikit-learn's names."""

from emery.metrics._classification import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    confusion_matrix,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from emery.metrics._curves import auc, precision_recall_curve, roc_curve
from emery.metrics._decisions import GroupScore, by_group, expected_cost, least_cost_decision
from emery.metrics._losses import brier_score_loss, hinge_loss, log_loss, top_k_accuracy_score
from emery.metrics._precision import (
    classification_report,
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from emery.metrics._ranking import average_precision_score, dcg_score, ndcg_score, roc_auc_score
from emery.metrics._regression import (
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_squared_error,
    mean_squared_log_error,
    median_absolute_error,
    r2_score,
    root_mean_squared_error,
)
from emery.metrics._scorers import Scorer, get_scorer, get_scorer_names, make_scorer
from emery.metrics.pairwise import euclidean_distances, pairwise_distances

__all__ = [
    "GroupScore",
    "Scorer",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "by_group",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "dcg_score",
    "euclidean_distances",
    "expected_cost",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "get_scorer",
    "get_scorer_names",
    "hamming_loss",
    "hinge_loss",
    "jaccard_score",
    "least_cost_decision",
    "log_loss",
    "make_scorer",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "median_absolute_error",
    "ndcg_score",
    "pairwise_distances",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "top_k_accuracy_score",
    "zero_one_loss",
]
