"""Finds, builds and runs every estimator, for the tests that hold for all of them."""

import importlib
import pkgutil

import numpy as np

import emery
from emery.base import BaseEstimator, clone
from emery.feature_extraction.text import CountVectorizer, TfidfVectorizer
from emery.preprocessing import LabelEncoder
from emery.text import BagOfEmbeddings
from tests.estimator_table import Case, all_cases


def find_estimators():
    found = set()
    for info in pkgutil.walk_packages(emery.__path__, "emery."):
        if "._" not in info.name:
            module = importlib.import_module(info.name)
            found |= {
                value
                for name, value in vars(module).items()
                if name in getattr(module, "__all__", ())
                and isinstance(value, type)
                and issubclass(value, BaseEstimator)
            }
    # These take no matrix, so scikit-learn has no checks for them either.
    found -= {LabelEncoder, BagOfEmbeddings, CountVectorizer, TfidfVectorizer}
    return sorted(found - {BaseEstimator}, key=lambda kind: kind.__name__)


CASES = all_cases()

# Positive, which every estimator accepts.
X = np.random.default_rng(0).uniform(0.1, 4, size=(60, 3)).astype(np.float32)
Y = 1 + (X[:, 0] > 2)


def build(kind):
    made = kind(**clone(CASES.get(kind, Case()).settings, safe=False))
    return made.set_params(random_state=0) if "random_state" in made.get_params() else made


def outputs(fitted, data=X):
    methods = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")
    results = [getattr(fitted, name)(data) for name in methods if hasattr(fitted, name)]
    return [result.toarray() if hasattr(result, "toarray") else result for result in results]
