"""The only classes that a file may name. Their names are part of the format."""

import importlib
from collections import Counter, OrderedDict
from typing import Any

import numpy as np

from emery._bunch import Bunch
from emery._parameters import check_parameters
from emery._types import Size

# Subclasses of BaseEstimator, which declare `_saved_fields` and `_check_loaded`.
ESTIMATORS = (
    "cluster.AgglomerativeClustering",
    "cluster.DBSCAN",
    "cluster.KMeans",
    "cluster.MiniBatchKMeans",
    "modelling.Predictor",
    # Preparing data, and baselines.
    "compose.ColumnTransformer",
    "compose.make_column_selector",
    "dummy.DummyClassifier",
    "dummy.DummyRegressor",
    "impute.SimpleImputer",
    "pipeline.Pipeline",
    "preprocessing.FeatureCross",
    "preprocessing.FunctionTransformer",
    "preprocessing.LabelEncoder",
    "preprocessing.MinMaxScaler",
    "preprocessing.Normalizer",
    "preprocessing.OneHotEncoder",
    "preprocessing.OrdinalEncoder",
    "preprocessing.PolynomialFeatures",
    "preprocessing.StandardScaler",
    # Counting words.
    "feature_extraction.text.CountVectorizer",
    "feature_extraction.text.TfidfTransformer",
    "feature_extraction.text.TfidfVectorizer",
    "text.BagOfEmbeddings",
    # Linear models and naive Bayes.
    "linear_model.ElasticNet",
    "linear_model.GammaRegressor",
    "linear_model.Lasso",
    "linear_model.LinearRegression",
    "linear_model.LogisticRegression",
    "linear_model.Perceptron",
    "linear_model.PoissonRegressor",
    "linear_model.Ridge",
    "linear_model.SGDClassifier",
    "linear_model.SGDRegressor",
    "naive_bayes.GaussianNB",
    "naive_bayes.MultinomialNB",
    "svm.LinearSVC",
    # Trees and their ensembles.
    "tree._structure.Tree",
    "tree.DecisionTreeClassifier",
    "tree.DecisionTreeRegressor",
    "ensemble.RandomForestClassifier",
    "ensemble.RandomForestRegressor",
    "ensemble.HistGradientBoostingClassifier",
    "ensemble.HistGradientBoostingRegressor",
    "ensemble.IsolationForest",
    # Neighbours and kernel machines.
    "neighbors.KNeighborsClassifier",
    "neighbors.KNeighborsRegressor",
    "neighbors.NearestNeighbors",
    "svm.SVC",
    "svm.SVR",
    # Mixtures, and learning from a few labels.
    "mixture.GaussianMixture",
    "semi_supervised.LabelPropagation",
    "semi_supervised.LabelSpreading",
    "semi_supervised.SelfTrainingClassifier",
    # Fewer dimensions.
    "decomposition.KernelPCA",
    "decomposition.PCA",
    "decomposition.TruncatedSVD",
    # Searches and networks.
    "model_selection.GridSearchCV",
    "model_selection.RandomizedSearchCV",
    "neural_network.MLPClassifier",
    "neural_network.MLPRegressor",
    "neural_network.OrdinalClassifier",
    "neural_network.Ranker",
)
# Subclasses of ReadyModel, which are rebuilt from their arguments.
MODELS = (
    "models.Autoencoder",
    "models.VAE",
    "models.CNN",
    "models.GPT",
    "models.MLP",
    "models.ResNet",
    "models.GaussianHead",
    "models.Seq2Seq",
    "models.SequenceClassifier",
)
# Objects whose `__getstate__` gives their constructor's arguments, which the constructor checks.
REBUILT = (
    "modelling.FolderModel",
    "modelling.TableModel",
    "models.Ensemble",
    "tables.Column",
    "tables.Schema",
    "text.BPETokenizer",
    "text.Vocabulary",
    "text.Word2Vec",
    "text.WordVectors",
)
# Objects whose attributes are their constructor's arguments.
SETTINGS = (
    "metrics.Scorer",
    "model_selection.GroupKFold",
    "model_selection.KFold",
    "model_selection.LeaveOneOut",
    "model_selection.ShuffleSplit",
    "model_selection.StratifiedKFold",
    "model_selection.StratifiedShuffleSplit",
)

SPARSE = ("csr_matrix", "csr_array", "csc_matrix", "csc_array")

MAPPINGS: dict[str, type] = {
    "dict": dict,
    "ordered_dict": OrderedDict,
    "counter": Counter,
    "bunch": Bunch,
}
COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset, "size": Size}
# Those that parameters give in place of a dtype.
TYPES: dict[str, type] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{f"numpy.{kind.__name__}": kind for kind in (np.number, np.integer, np.floating)},
    **{f"numpy.{np.dtype(code).type.__name__}": np.dtype(code).type for code in "?bBhHiIlLefd"},
}


def find_class(name: str, listed: tuple[str, ...]) -> Any:
    if name not in listed:
        raise ValueError(f"it names the class {name!r}, which this version of Emery does not load")
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"emery.{module}"), attribute)


def rebuild(kind: type, arguments: dict[str, Any], fields: dict[str, Any]) -> Any:
    """A checked object from its constructor's arguments and, for an estimator, what it learned."""
    made = kind(**arguments)
    if fields:
        if unknown := fields.keys() - made._saved_fields:
            raise ValueError(f"{kind.__name__} has no fields {sorted(unknown)}")
        vars(made).update(fields)
        check_parameters(made, made._rules)
        made._check_loaded()
    return made


def find_metric(name: str) -> Any:
    """The function of `emery.metrics` with this name, or None."""
    metrics = importlib.import_module("emery.metrics")
    is_metric = name in metrics.__all__ and name.endswith(
        ("_score", "_loss", "_error", "_cost", "_deviance", "_corrcoef")
    )
    return getattr(metrics, name) if is_metric else None


def find_distribution(name: str) -> Any:
    """SciPy's family of distributions with this name, or None."""
    stats = importlib.import_module("scipy.stats")
    family = vars(stats).get(name)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def are_numbers(*arguments: Any) -> bool:
    """A distribution is saved only with such arguments, since SciPy would broadcast arrays."""
    return all(isinstance(each, int | float | np.number) for each in arguments)


def find_name(kind: type, listed: tuple[str, ...]) -> str | None:
    """The listed name of exactly this class: a subclass may behave in any way."""
    for name in listed:
        if name.endswith(f".{kind.__name__}") and find_class(name, listed) is kind:
            return name
    return None
