"""Multi-layer perceptrons as estimators."""

from emery.neural_network._estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
