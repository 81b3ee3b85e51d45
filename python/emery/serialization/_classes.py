"""The only classes that a file may name. Their names are part of the format."""

import importlib
from collections import Counter, OrderedDict
from typing import Any

from emery._bunch import Bunch
from emery._types import Size

# Subclasses of BaseEstimator, which declare `_saved_fields` and `_check_loaded`.
ESTIMATORS = (
    "cluster.KMeans",
    "modelling.Predictor",
    # Preparing data, and baselines.
    # Linear models and naive Bayes.
    # Trees and their ensembles.
    # Neighbours and kernel machines.
    "neighbors.KNeighborsClassifier",
    "neighbors.KNeighborsRegressor",
    "neighbors.NearestNeighbors",
    "svm.SVC",
    "svm.SVR",
    # Searches and networks.
)
# Subclasses of ReadyModel, which are rebuilt from their arguments.
MODELS = ("models.CNN", "models.MLP")

SPARSE = ("csr_matrix", "csr_array", "csc_matrix", "csc_array")

MAPPINGS: dict[str, type] = {
    "dict": dict,
    "ordered_dict": OrderedDict,
    "counter": Counter,
    "bunch": Bunch,
}
COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset, "size": Size}


def find_class(name: str, listed: tuple[str, ...]) -> Any:
    if name not in listed:
        raise ValueError(f"it names the class {name!r}, which this version of Emery does not load")
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"emery.{module}"), attribute)


def find_name(kind: type, listed: tuple[str, ...]) -> str | None:
    """The listed name of exactly this class: a subclass may behave in any way."""
    for name in listed:
        if name.endswith(f".{kind.__name__}") and find_class(name, listed) is kind:
            return name
    return None
