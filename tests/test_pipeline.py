"""Pipelines and column transformers, alone and mixed with scikit-learn's."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from emery.base import clone, is_classifier
from emery.compose import ColumnTransformer, make_column_selector
from emery.dummy import DummyClassifier
from emery.exceptions import NotFittedError
from emery.pipeline import Pipeline, make_pipeline
from emery.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from tests.helpers import round_trip
from tests.test_preprocessing import CODES, GAPPY, WEIGHTS, X, assert_same

COLUMNS = {"a": GAPPY[:, 1], "kind": [f"k{c}" for c in CODES[:, 1]], "b": X[:, 0], "n": CODES[:, 0]}
FRAME = pd.DataFrame(COLUMNS, index=np.arange(700)[::-1])
Y = X[:, 0] > 3


def prepare(outer, inner, sparse_output=False, **settings):
    def find(library, module):
        return importlib.import_module(f"{library}.{module}")

    steps = find(inner, "preprocessing")
    numbers = find(outer, "pipeline").make_pipeline(
        find(inner, "impute").SimpleImputer(), steps.StandardScaler()
    )
    words = steps.OneHotEncoder(sparse_output=sparse_output)
    return find(outer, "compose").make_column_transformer(
        (numbers, ["a", "b"]), (words, ["kind"]), **settings
    )


@pytest.mark.parametrize(
    "libraries", [("emery", "emery"), ("emery", "sklearn"), ("sklearn", "emery")]
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sparse_output": True, "sparse_threshold": 0.9},
        {"sparse_output": True, "remainder": "passthrough"},
    ],
)
def test_either_library_nests_in_the_other(libraries, settings):
    ours, theirs = prepare(*libraries, **settings), prepare("sklearn", "sklearn", **settings)
    assert_same(ours.fit_transform(FRAME), theirs.fit_transform(FRAME))
    assert_same(ours.transform(FRAME[:9]), theirs.transform(FRAME[:9]))
    assert_same(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.output_indices_ == theirs.output_indices_
    assert ours.transformers_[-1][2] == theirs.transformers_[-1][2]


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("data", [FRAME, pl.DataFrame(COLUMNS)])
def test_frames_come_out_with_their_types(library, data):
    expected = prepare("sklearn", "sklearn", remainder="passthrough").fit(FRAME)
    ours = prepare("emery", "emery", remainder="passthrough").set_output(transform=library)
    frame = round_trip(clone(ours).fit(data)).transform(data)
    assert list(frame.columns) == expected.get_feature_names_out().tolist()
    assert frame["remainder__n"].to_numpy().dtype == np.int64
    assert_same(frame.to_numpy(), expected.transform(FRAME))
    if library == "pandas" and data is FRAME:
        assert frame.index.equals(FRAME.index)


@pytest.mark.parametrize(
    "columns",
    [
        ["b", "n"],
        [2, -1],
        slice(2, None),
        slice("b", "n"),
        np.arange(4) > 1,
        FRAME.columns[2:],
        make_column_selector("[b-z]", dtype_include=np.number),
    ],
)
def test_ways_to_choose_columns(columns):
    weighted = ColumnTransformer(
        [("some", "passthrough", columns)], transformer_weights={"some": 2}
    )
    assert_same(weighted.fit_transform(FRAME), 2 * FRAME[["b", "n"]].to_numpy())
    if not isinstance(columns, pd.Index):
        assert_same(round_trip(weighted).transform(FRAME), weighted.transform(FRAME))


def test_columns_are_found_by_name():
    fitted = prepare("emery", "emery").fit(FRAME)
    assert_same(fitted.transform(FRAME[["kind", "b", "a"]]), fitted.transform(FRAME))
    with pytest.raises(ValueError, match=r"columns are missing: \['b'\]"):
        fitted.transform(FRAME[["a", "kind"]])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([("x", "passthrough", [4])], "positions below 4"),
        ([("x", "passthrough", [True])], "a mask of 4"),
        ([("x", "passthrough", "a")], "must be a table"),
        ([("x", OneHotEncoder(), "kind")], "Reshape your data"),
        ([("x", "drop", [0]), ("x", "drop", [1])], "names must differ"),
        ([("x", StandardScaler, [0])], "must be 'drop' or"),
    ],
)
def test_bad_parts_are_refused(parts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ColumnTransformer(parts).fit(FRAME)


def test_a_search_reaches_nested_parameters():
    model = make_pipeline(prepare("emery", "emery"), DummyClassifier())
    grid = {
        "columntransformer__pipeline__simpleimputer__strategy": ["median"],
        "dummyclassifier": [DummyClassifier(), LogisticRegression()],
    }
    best = GridSearchCV(model, grid, cv=2).fit(FRAME, Y).best_estimator_
    assert is_classifier(best) and best.score(FRAME, Y) > 0.95
    assert best[0]["pipeline"][0].strategy == "median"
    assert best.classes_.tolist() == [False, True] and best.n_features_in_ == 4


def test_a_pipeline_has_the_methods_of_its_last_step():
    model = Pipeline([("scale", StandardScaler()), ("skip", None), ("guess", DummyClassifier())])
    assert hasattr(model, "predict_proba") and not hasattr(model, "transform")
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.fit(X, Y, guess__sample_weight=WEIGHTS)
    assert round_trip(model).predict_proba(X)[0, 1] == pytest.approx(np.average(Y, weights=WEIGHTS))
    with pytest.raises(ValueError, match="must be named part__parameter"):
        model.fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="skip is None, which has no parameters"):
        model.set_params(skip__copy=True)
    scalers = model.set_params(guess="passthrough", skip=MinMaxScaler()).fit(X)
    assert_same(scalers.inverse_transform(scalers[:-1].transform(X)), X)


def test_columns_chosen_by_an_index_are_saved_without_pickle():
    numbers = FRAME.select_dtypes("number").columns
    fitted = ColumnTransformer([("scale", StandardScaler(), numbers)]).fit(FRAME)
    loaded = round_trip(fitted)
    pd.testing.assert_index_equal(loaded.transformers[0][2], numbers)
    assert_same(loaded.transform(FRAME), fitted.transform(FRAME))


def test_errors_name_the_columns():
    with pytest.raises(ValueError, match=r"encode or drop the columns \['kind'\]"):
        StandardScaler().fit(FRAME)
    mixed = FRAME.drop(columns="kind").rename(columns={"a": 0})
    with pytest.raises(ValueError, match="must be in the same order"):
        StandardScaler().fit(mixed).transform(mixed.iloc[:, ::-1])
