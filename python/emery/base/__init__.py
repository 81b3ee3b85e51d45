"""What all estimators share: parameters, cloning, and checks of their input."""

from emery._sklearn import Tags
from emery.base._conditional import available_if
from emery.base._estimator import BaseEstimator, clone
from emery.base._predictors import (
    ClassifierMixin,
    ClusterMixin,
    OutlierMixin,
    RegressorMixin,
    is_classifier,
    is_regressor,
)
from emery.base._transformer import OneToOneFeatureMixin, TransformerMixin

__all__ = [
    "BaseEstimator",
    "ClassifierMixin",
    "ClusterMixin",
    "OneToOneFeatureMixin",
    "OutlierMixin",
    "RegressorMixin",
    "Tags",
    "TransformerMixin",
    "available_if",
    "clone",
    "is_classifier",
    "is_regressor",
]
