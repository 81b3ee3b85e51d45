"""What holds for every estimator that Emery exports."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.exceptions
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import emery
from emery.base import BaseEstimator, ClusterMixin, clone
from emery.cluster import KMeans
from emery.exceptions import NotFittedError
from emery.modelling import Predictor
from tests.estimator_table import Case
from tests.estimators import CASES, X, Y, build, find_estimators, outputs
from tests.helpers import round_trip, unaligned


def exemptions(kind):
    return CASES.get(kind, Case()).exempt


def pytest_generate_tests(metafunc):
    if "estimator" in metafunc.fixturenames:
        test = metafunc.function.__name__
        kinds = [kind for kind in find_estimators() if test not in exemptions(kind)]
        metafunc.parametrize("estimator", kinds, indirect=True, ids=lambda kind: kind.__name__)


@pytest.fixture
def estimator(request):
    return build(request.param)


def check_clustering_of_a_read_only_map(name, estimator):
    estimator_checks.check_clustering(name, estimator, readonly_memmap=True)


def test_discovery_finds_estimators():
    assert KMeans in find_estimators()


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore:.*distinct clusters")
def test_passes_the_checks_of_scikit_learn(estimator):
    exempt = exemptions(type(estimator))
    estimator_checks.check_estimator(estimator, expected_failed_checks=exempt, on_skip=None)
    # It leaves these out, or keeps them for subclasses of its own mixins.
    checks = [estimator_checks.check_dataframe_column_names_consistency]
    if isinstance(estimator, ClusterMixin):
        checks += [estimator_checks.check_clustering, check_clustering_of_a_read_only_map]
    if hasattr(estimator, "transform"):
        checks.append(estimator_checks.check_transformer_get_feature_names_out)
        checks.append(estimator_checks.check_transformer_get_feature_names_out_pandas)
        checks.append(estimator_checks.check_get_feature_names_out_error)
        checks.append(estimator_checks.check_set_output_transform)
        checks.append(estimator_checks.check_set_output_transform_pandas)
        checks.append(estimator_checks.check_set_output_transform_polars)
        checks.append(estimator_checks.check_global_output_transform_pandas)
    for check in checks:
        if check.__name__ not in exempt:
            check(type(estimator).__name__, estimator)


def test_every_parameter_has_a_rule(estimator):
    assert estimator._rules.keys() == estimator.get_params(deep=False).keys()
    for name in estimator._rules:
        with pytest.raises(ValueError, match=f"{name} must be .*, but is <object"):
            clone(estimator).set_params(**{name: object()}).fit(X, Y)


def test_the_whole_fit_is_saved_without_pickle(estimator):
    restored = round_trip(estimator.fit(pd.DataFrame(X, columns=list("abc")), Y))
    assert vars(restored).keys() == vars(estimator).keys()
    np.testing.assert_equal(outputs(restored), outputs(estimator))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])
def test_copies_behave_alike(estimator, duplicate):
    np.testing.assert_equal(outputs(duplicate(estimator.fit(X, Y))), outputs(estimator))


FORMS = {
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "tensor": lambda a: emery.tensor(a),
    "leaf tensor": lambda a: emery.tensor(a, requires_grad=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_input_does_not_matter(estimator, form):
    data = FORMS[form](X)
    expected = outputs(clone(estimator).fit(X, Y))
    np.testing.assert_equal(outputs(estimator.fit(data, Y), data), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_checked_by_name(estimator, frame):
    data = frame({"a": X[:, 0], "b": X[:, 1]})
    estimator.fit(data, Y)
    assert estimator.feature_names_in_.tolist() == ["a", "b"]
    if outputs(estimator, data):  # Some clusterers label only the rows that they were fitted on.
        with pytest.raises(ValueError, match=r"\['a' 'b'\], but X has \['b' 'a'\]"):
            outputs(estimator, data[["b", "a"]])
    assert not hasattr(estimator.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None], "Int64")}), r"NaN at \[1, 1\]"),
        (pl.DataFrame({"a": [1, None]}), r"NaN at \[1, 0\]"),
        (np.ma.masked_equal([[1, 2]], 2), r"NaN at \[0, 1\]"),
        ([[1, None]], "NaN"),
        ([[1, -np.inf]], "infinity"),
        ([[1, 2], [3]], "real numbers"),
        ([["a", "b"]], "its dtype is .U1"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), "real numbers.*'x'"),
        (np.zeros((2, 1, 1, 1, 2)), r"has shape \(2, 1, 1, 1, 2\)"),
    ],
)
def test_bad_data_is_refused_by_name(estimator, data, message):
    if estimator._tags.allow_nan and "NaN" in message:
        assert estimator.fit(np.where(X > 3.9, np.nan, X), Y).n_features_in_ == 3
        return
    with pytest.raises(ValueError, match=f"{type(estimator).__name__}: X .*{message}"):
        estimator.fit(data, Y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_is_found_at_every_position(dtype):
    for length in [*range(1, 34), 300_001]:
        for place in range(max(0, length - 33), length):
            data = np.full((length, 1), np.finfo(dtype).max)
            data[place] = np.nan
            with pytest.raises(ValueError, match=rf"NaN at \[{place}, 0\]"):
                KMeans(1).fit(data)


def test_errors_and_warnings_belong_to_both_libraries():
    with pytest.raises(sklearn.exceptions.NotFittedError) as caught:
        KMeans().predict(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        KMeans(2).fit([[1], [1]])
    assert not seen


def test_works_inside_a_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 6]}, cv=2).fit(X)
    assert search.best_params_ == {"kmeans__n_clusters": 6}


def test_the_choice_of_output_survives_cloning_and_saving():
    pipeline = make_pipeline(StandardScaler(), KMeans(2)).set_output(transform="pandas")
    frame = round_trip(clone(pipeline[-1])).fit_transform(X)
    assert frame.columns.tolist() == ["kmeans0", "kmeans1"]
    with pytest.raises(ValueError, match="set_output: transform must be"):
        KMeans().set_output(transform="os")


def test_a_classifier_is_scored_by_a_search():
    pipeline = make_pipeline(StandardScaler(), Predictor())
    search = GridSearchCV(pipeline, {"predictor__epochs": [1, 9]}, cv=2).fit(X, Y)
    assert search.score(X, Y) == np.mean(search.predict(X) == Y) > 0.9


class Wrapper(BaseEstimator):
    def __init__(self, inner=None):
        self.inner = inner


def test_nested_parameters():
    outer = Wrapper().set_params(inner__n_clusters=2, inner=KMeans())
    assert outer.get_params()["inner__n_clusters"] == 2
    outer.inner.fit(X)
    assert repr(clone(outer)) == "Wrapper(inner=KMeans(n_clusters=2))"
    assert not hasattr(clone([outer])[0].inner, "labels_")
    with pytest.raises(ValueError, match="KMeans: no parameter 'k'"):
        outer.set_params(inner__k=2)
    with pytest.raises(TypeError, match="clone: needs an estimator"):
        clone(KMeans)
