"""Linear models for regression and classification, under scikit-learn's names."""

from emery.linear_model._elastic_net import ElasticNet, Lasso
from emery.linear_model._log_link import GammaRegressor, PoissonRegressor
from emery.linear_model._logistic import LogisticRegression
from emery.linear_model._regression import LinearRegression, Ridge
from emery.linear_model._sgd import Perceptron, SGDClassifier, SGDRegressor

__all__ = [
    "ElasticNet",
    "GammaRegressor",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "PoissonRegressor",
    "Ridge",
    "SGDClassifier",
    "SGDRegressor",
]
