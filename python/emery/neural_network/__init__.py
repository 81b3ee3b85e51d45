"""Multi-layer perceptrons as estimators."""

from emery.neural_network._estimators import MLPClassifier, MLPRegressor
from emery.neural_network._ordinal import OrdinalClassifier
from emery.neural_network._ranker import Ranker

__all__ = ["MLPClassifier", "MLPRegressor", "OrdinalClassifier", "Ranker"]
