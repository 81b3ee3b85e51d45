"""Scaling, encoding and expanding features, under scikit-learn's names."""

from emery.preprocessing._cross import FeatureCross
from emery.preprocessing._function import FunctionTransformer
from emery.preprocessing._label import LabelEncoder
from emery.preprocessing._one_hot import OneHotEncoder
from emery.preprocessing._ordinal import OrdinalEncoder
from emery.preprocessing._polynomial import PolynomialFeatures
from emery.preprocessing._scalers import MinMaxScaler, Normalizer, StandardScaler

__all__ = [
    "FeatureCross",
    "FunctionTransformer",
    "LabelEncoder",
    "MinMaxScaler",
    "Normalizer",
    "OneHotEncoder",
    "OrdinalEncoder",
    "PolynomialFeatures",
    "StandardScaler",
]
