"""Every saveable estimator, and those with several kinds of state more than once."""

from functools import partial
from operator import attrgetter, methodcaller

import numpy as np
import pandas as pd
from scipy import sparse, stats

from emery import metrics, model_selection
from emery.base import BaseEstimator, clone, is_classifier
from emery.compose import make_column_selector
from emery.linear_model import Ridge
from emery.naive_bayes import GaussianNB
from emery.preprocessing import OneHotEncoder, StandardScaler
from emery.serialization import _classes
from emery.text import WordVectors
from tests.specimens import Specimen, scattered

X, NEW = np.split(scattered(22, 3), [18])
TARGETS = X @ [1, 0.5, 2]
LABELS = TARGETS.argsort().argsort() // 6
TEXTS = ["the cat sat", "a dog ran far", "the dog sat", "cats and dogs ran"]
NEW_TEXTS = ["the dog and the cat", "é"]


def with_gaps(rows):
    return np.where(rows > 3.3, np.nan, rows)


def as_frame(rows):
    return pd.DataFrame(rows, columns=list("abc")).assign(c=np.where(rows[:, 2] > 2, "hi", "lo"))


def as_sparse(rows):
    return sparse.csr_matrix(np.where(rows > 1, rows, 0))


def as_texts(rows):
    return TEXTS if rows is X else NEW_TEXTS


def as_words(rows):
    return np.array(["low", "high"])[(rows[:, 0] > 2).astype(int)]


_NETWORK = {"hidden_layer_sizes": (3,), "max_iter": 3}
_BOOSTING = {"max_iter": 2, "min_samples_leaf": 3, "max_depth": 2}
_FOREST = {"n_estimators": 2, "max_depth": 2}
_VECTORS = WordVectors(["the", "dog", "cat"], scattered(3, 2))
_COLUMNS = [
    ("scale", StandardScaler(), make_column_selector("a|b", dtype_include=np.number)),
    ("code", OneHotEncoder(), ["c"]),
]
_SEARCH = {"estimator": Ridge(), "cv": model_selection.KFold(2)}

# A class's name and any variant, with the constructor's arguments and the form of the data.
_CASES = {
    "AgglomerativeClustering": {"compute_distances": True},
    "BagOfEmbeddings": {"vectors": _VECTORS, "form": as_texts},
    "ColumnTransformer": {"transformers": _COLUMNS, "form": as_frame},
    "CountVectorizer": {"ngram_range": (1, 2), "stop_words": ["a"], "form": as_texts},
    "DBSCAN": {"eps": 1.3, "min_samples": 3},
    "DecisionTreeClassifier": {"max_depth": 3, "form": with_gaps},
    "DecisionTreeRegressor": {"max_depth": 3},
    "ElasticNet": {"alpha": 0.1},
    "FeatureCross": {"degree": 2, "form": lambda rows: rows // 2.5},
    "FunctionTransformer": {"func": np.log1p, "inverse_func": np.expm1},
    "GaussianMixture": {"n_components": 2},
    "GaussianMixture-diagonal": {"n_components": 2, "covariance_type": "diag"},
    "GridSearchCV": {**_SEARCH, "param_grid": {"alpha": range(1, 3)}},
    "HistGradientBoostingClassifier": _BOOSTING,
    "HistGradientBoostingRegressor": {**_BOOSTING, "categorical_features": [2], "form": np.floor},
    "IsolationForest": {"n_estimators": 2, "max_samples": 8},
    "KMeans": {"n_clusters": 3},
    "KNeighborsClassifier-sparse": {"metric": "cosine", "form": as_sparse},
    "KernelPCA": {"n_components": 2, "kernel": "rbf", "fit_inverse_transform": True},
    "LabelEncoder": {"form": as_words},
    "LabelPropagation": {"gamma": 1},
    "LabelSpreading": {"kernel": "knn", "n_neighbors": 3},
    "Lasso": {"alpha": 0.1},
    "MLPClassifier": _NETWORK,
    "MLPRegressor": {**_NETWORK, "solver": "sgd"},
    "MiniBatchKMeans": {"n_clusters": 3},
    "OneHotEncoder": {"min_frequency": 4, "handle_unknown": "ignore", "form": np.floor},
    "OrdinalClassifier": _NETWORK,
    "OrdinalEncoder": {"form": lambda rows: as_frame(rows)[["c"]]},
    "PCA": {"n_components": 2, "whiten": True},
    "Pipeline": {"steps": [("scale", StandardScaler()), ("fit", Ridge())]},
    "RandomForestClassifier": _FOREST,
    "RandomForestRegressor": _FOREST,
    "RandomizedSearchCV": {
        **_SEARCH,
        "param_distributions": {"alpha": stats.loguniform(0.1, 9)},
        "n_iter": 2,
        "scoring": metrics.make_scorer(metrics.max_error, greater_is_better=False),
    },
    "Ranker": {**_NETWORK, "single_query": True},
    "SGDClassifier": {"loss": "log_loss", "average": True},
    "SVC": {"probability": True},
    "SVC-sparse": {"kernel": "linear", "form": as_sparse},
    "SVR": {"kernel": "poly"},
    "SelfTrainingClassifier": {"estimator": GaussianNB()},
    "SimpleImputer": {"add_indicator": True, "form": with_gaps},
    "TfidfVectorizer": {"analyzer": "char_wb", "ngram_range": (2, 2), "form": as_texts},
}
_METHODS = "predict predict_proba decision_function transform kneighbors score_samples".split()


def _specimen(kind, form=np.asarray, **settings):
    estimator = kind(**clone(settings, safe=False))
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    y = LABELS if is_classifier(estimator) or kind.__name__ == "Ranker" else TARGETS
    data = (form(X),) if kind.__name__ == "LabelEncoder" else (form(X), y)
    recorded = {m: methodcaller(m, form(NEW)) for m in _METHODS if hasattr(estimator, m)}
    others = [
        methodcaller(name, *arguments)
        for name, arguments in [
            ("apply", [form(NEW)]),
            ("decision_path", [form(NEW)]),
            ("radius_neighbors", [form(NEW)]),
            ("sample", []),
            ("score", data),
            ("partial_fit", data),
        ]
        if hasattr(estimator, name)
    ]
    if hasattr(estimator, "inverse_transform") and kind.__name__ != "SimpleImputer":
        others.insert(0, lambda fitted: fitted.inverse_transform(fitted.transform(form(NEW))))
    if hasattr(kind, "feature_importances_"):
        others.insert(0, attrgetter("feature_importances_"))
    recorded = recorded or {"labels_": attrgetter("labels_")}
    return Specimen(partial(estimator.fit, *data), recorded, tuple(others))


def _splitters():
    names = [name for name in _classes.SETTINGS if name.startswith("model_selection")]
    kinds = [_classes.find_class(name, names) for name in names]
    seeded = {"n_splits": 2, "random_state": 0}
    return [kind(**seeded, test_size=3) if "Shuffle" in kind.__name__ else kind() for kind in kinds]


def _first_test_rows(splitters):
    return [next(iter(each.split(X, LABELS, np.arange(18) % 6)))[1] for each in splitters]


_KINDS = {
    kind.__name__: kind
    for kind in (_classes.find_class(name, _classes.ESTIMATORS) for name in _classes.ESTIMATORS)
    if issubclass(kind, BaseEstimator) and kind.__name__ != "Predictor"
}
SPECIMENS = {
    name: _specimen(_KINDS[name.partition("-")[0]], **_CASES.get(name, {}))
    for name in {**_KINDS, **_CASES}
}
SPECIMENS["splitters"] = Specimen(_splitters, {"split": _first_test_rows})
