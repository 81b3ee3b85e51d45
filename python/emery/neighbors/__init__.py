"""Exact nearest neighbours, and the predictions made from them."""

from emery.neighbors._nearest import NearestNeighbors
from emery.neighbors._predictors import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
