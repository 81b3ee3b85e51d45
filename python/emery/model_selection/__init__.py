"""Splits, cross-validation, searches for parameters, and diagnoses of a fit."""

from emery.model_selection._candidates import ParameterGrid, ParameterSampler
from emery.model_selection._diagnosis import BiasVariance, Diagnosis, bias_variance, diagnose
from emery.model_selection._folds import GroupKFold, KFold, LeaveOneOut, StratifiedKFold
from emery.model_selection._holdout import (
    ShuffleSplit,
    StratifiedShuffleSplit,
    train_test_split,
    train_val_test_split,
)
from emery.model_selection._search import GridSearchCV, RandomizedSearchCV
from emery.model_selection._trials import check_cv
from emery.model_selection._validation import (
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
    validation_curve,
)

__all__ = [
    "BiasVariance",
    "Diagnosis",
    "GridSearchCV",
    "GroupKFold",
    "KFold",
    "LeaveOneOut",
    "ParameterGrid",
    "ParameterSampler",
    "RandomizedSearchCV",
    "ShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "bias_variance",
    "check_cv",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "diagnose",
    "learning_curve",
    "train_test_split",
    "train_val_test_split",
    "validation_curve",
]
