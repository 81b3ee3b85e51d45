"""Forests, gradient boosting and isolation forests, under scikit-learn's names."""

from emery.ensemble._boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from emery.ensemble._forest import RandomForestClassifier, RandomForestRegressor
from emery.ensemble._isolation import IsolationForest

__all__ = [
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "IsolationForest",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
