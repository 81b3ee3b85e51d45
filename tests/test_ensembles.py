"""Forests, boosting and isolation, against scikit-learn's and against their own trees."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.ensemble
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from emery.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from emery.exceptions import NotFittedError
from emery.tree import DecisionTreeClassifier
from tests.helpers import load_damaged, round_trip
from tests.test_trees import make_data


@pytest.fixture(autouse=True, scope="module")
def one_thread_for_scikit_learn():
    """Its boosting spends seconds waiting for threads on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield


def twin(model):
    return getattr(sklearn.ensemble, type(model).__name__)(**model.get_params())


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    ("forest", "kind"), [(RandomForestClassifier, "two"), (RandomForestRegressor, "numbers")]
)
def test_a_forest_scores_as_well_as_scikit_learns(forest, kind, missing):
    train, test = make_data(kind, 1500, missing), make_data(kind, 5000, missing, seed=1)
    ours = forest(40, random_state=0, oob_score=True).fit(*train)
    theirs = twin(ours).fit(*train)
    assert ours.score(*test) == pytest.approx(theirs.score(*test), abs=0.015)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.025)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


def test_a_forest_is_the_mean_of_its_trees_and_out_of_bag_of_those_that_missed_a_row():
    X, y, _ = make_data("four", missing=0.1)
    forest = RandomForestClassifier(30, oob_score=True, max_samples=0.5, random_state=0).fit(X, y)
    shares = np.array([tree.predict_proba(X) for tree in forest])
    np.testing.assert_allclose(forest.predict_proba(X), shares.mean(axis=0))
    unseen = np.array([~np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_])
    expected = (shares * unseen[:, :, None]).sum(axis=0) / unseen.sum(axis=0)[:, None]
    np.testing.assert_allclose(forest.oob_decision_function_, expected)
    assert forest.oob_score_ == np.mean(expected.argmax(axis=1) == y)
    for tree, rows, leaves in zip(
        forest, forest.estimators_samples_, forest.apply(X).T, strict=True
    ):
        is_leaf, weights = tree.tree_.children_left < 0, tree.tree_.weighted_n_node_samples
        assert len(rows) == 300
        np.testing.assert_array_equal(np.bincount(leaves[rows]), weights * is_leaf)
    assert forest.decision_path(X)[0].shape == (len(X), sum(t.tree_.node_count for t in forest))


def test_each_draw_is_balanced():
    X, y, _ = make_data("four")
    for tree in RandomForestClassifier(3, class_weight="balanced_subsample").fit(X, y):
        np.testing.assert_allclose(tree.tree_.value[0], 0.25)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("two", {}),
        ("four", {"l2_regularization": 2.0, "max_depth": 3}),
        ("number", {"max_bins": 32}),
        ("number", {"categorical_features": [3, 4]}),
        ("count", {"loss": "poisson"}),
        ("count", {"loss": "gamma"}),
    ],
)
@pytest.mark.kernels
def test_boosting_agrees_with_scikit_learn(kind, settings, missing):
    X, y, weights = make_data(kind, missing=missing)
    classifies = kind in ("two", "four")
    boosting = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
    y = y + 1 if kind == "count" else y
    stopping = {"early_stopping": True, "validation_fraction": None}
    ours = boosting(max_iter=8, max_leaf_nodes=8, **stopping, **{"max_bins": 31, **settings})
    theirs = twin(ours.fit(X, y, weights)).fit(X, y, weights)
    method = "predict_proba" if classifies else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-5)
    stages = [list(getattr(model, f"staged_{method}")(X)) for model in (ours, theirs)]
    np.testing.assert_allclose(*stages, atol=1e-5)


@pytest.mark.parametrize(("loss", "share"), [("absolute_error", 0.5), ("quantile", 0.9)])
def test_quantile_losses_cover_their_share(loss, share):
    X, y, _ = make_data("number", 3000)
    ours = HistGradientBoostingRegressor(loss, quantile=share, max_iter=30).fit(X, y)
    assert np.mean(y < ours.predict(X)) == pytest.approx(share, abs=0.02)
    assert ours.score(X, y) == pytest.approx(twin(ours).fit(X, y).score(X, y), abs=0.03)


@pytest.mark.parametrize("scoring", ["loss", None, "neg_log_loss"])
def test_boosting_stops_when_the_validation_score_stalls(scoring):
    (X, y, _), (X_val, y_val, _) = make_data("two"), make_data("two", seed=1)
    model = HistGradientBoostingClassifier(max_iter=500, n_iter_no_change=3, scoring=scoring)
    scores = model.fit(X, y, X_val=X_val, y_val=y_val).validation_score_
    assert len(scores) == model.n_iter_ + 1 < 200 and scores[-3:].max() <= scores[-4] + 1e-7
    likelihood = np.log(model.predict_proba(X_val)[np.arange(len(X_val)), y_val * 1]).mean()
    assert scores[-1] == pytest.approx(likelihood if scoring else model.score(X_val, y_val))
    assert model.set_params(early_stopping=True).fit(X, y).n_iter_ < 200


@pytest.mark.parametrize(
    "frame",
    [
        lambda values: pd.DataFrame({"size": 1.0, "kind": pd.Categorical(values)}),
        lambda values: pl.DataFrame({"size": 1.0, "kind": pl.Series(values, dtype=pl.Categorical)}),
    ],
)
def test_one_split_separates_any_set_of_categories(frame):
    kinds, y = [*"abcde", None] * 30, [0, 1, 0, 1, 0, 1] * 30
    model = HistGradientBoostingRegressor(max_iter=1, max_depth=1, learning_rate=1)
    model = round_trip(model.fit(frame(kinds), y))
    assert model.is_categorical_.tolist() == [False, True]
    np.testing.assert_allclose(
        model.predict(frame(["d", "a", None, "new"])), [1, 0, 1, 1], atol=1e-9
    )


def test_boosting_keeps_the_precision_of_float64():
    X, y = 1e12 + np.arange(100.0)[:, None], np.arange(100) >= 50
    assert HistGradientBoostingClassifier(max_iter=3).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 0.5, "max_samples": 0.2, "contamination": 0.05}]
)
def test_isolation_scores_like_scikit_learns(settings):
    X = make_data("two", 500)[0]
    ours = IsolationForest(n_estimators=300, random_state=0, **settings).fit(X)
    theirs = twin(ours).fit(X)
    assert np.abs(ours.score_samples(X) - theirs.score_samples(X)).mean() < 0.012
    assert np.mean(ours.predict(X) < 0) == pytest.approx(np.mean(theirs.predict(X) < 0), abs=0.03)


RANDOM_MODELS = [
    (RandomForestClassifier(6, random_state=0), "n_estimators", "predict_proba"),
    (IsolationForest(n_estimators=6, random_state=0), "n_estimators", "score_samples"),
    (
        HistGradientBoostingClassifier(max_iter=6, max_features=0.5, random_state=0),
        "max_iter",
        "predict_proba",
    ),
]


@pytest.mark.parametrize(("model", "size", "method"), RANDOM_MODELS)
def test_neither_threads_nor_a_warm_start_change_the_result(model, size, method, at_thread_counts):
    X, y, _ = make_data("four", 15_000, missing=0.05)
    first, *others = at_thread_counts(lambda: getattr(clone(model).fit(X, y), method)(X))
    np.testing.assert_equal(others, [first] * len(others))
    resumed = round_trip(clone(model).set_params(warm_start=True, **{size: 2}).fit(X, y))
    np.testing.assert_allclose(getattr(resumed.set_params(**{size: 6}).fit(X, y), method)(X), first)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestRegressor(bootstrap=False, oob_score=True), "need bootstrap=True"),
        (RandomForestRegressor(criterion="absolute_error"), "criterion must be 'squared_error' or"),
        (RandomForestRegressor(criterion="poisson"), "never negative"),
        (HistGradientBoostingRegressor(monotonic_cst=[1] * 6), "constraints are not supported"),
        (HistGradientBoostingRegressor("quantile"), "needs a quantile"),
        (HistGradientBoostingRegressor("gamma"), "above 0"),
        (HistGradientBoostingRegressor(categorical_features=[0]), "column 0 has 600"),
        (HistGradientBoostingRegressor(categorical_features=["a"]), "indices or names"),
        (HistGradientBoostingRegressor(learning_rate=1e30), "gradients overflowed"),
        (IsolationForest(max_features=7), "max_features is 7, but X has 6"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*make_data("number"))


@pytest.mark.parametrize("missing", [0, 0.05])
def test_a_forest_places_a_sharp_step_exactly(missing):
    random = np.random.default_rng(0)
    X = random.random((4000, 3))
    X[random.random(X.shape) < missing] = np.nan
    forest = RandomForestRegressor(3, bootstrap=False, random_state=0).fit(X, X[:, 1] > 0.317)
    assert [tree.get_n_leaves() for tree in forest] == [2, 2, 2]


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("rows", [1, 3, 9, 64, 65, 129])
def test_few_rows_reach_the_leaves_that_the_arrays_describe(rows, missing):
    random = np.random.default_rng(rows)
    X = random.normal(size=(200, 4)).astype(np.float32)
    X[random.random(X.shape) < missing] = np.nan
    forest = RandomForestRegressor(150 // rows + 2, random_state=0).fit(X, random.random(200))

    def descend(tree, row, node=0):
        while tree.children_left[node] >= 0:
            value = row[tree.feature[node]]
            left = (
                tree.missing_go_to_left[node] if value != value else value <= tree.threshold[node]
            )
            node = (tree.children_left if left else tree.children_right)[node]
        return node

    leaves = np.array([[descend(tree.tree_, row) for tree in forest] for row in X[:rows]])
    np.testing.assert_array_equal(forest.apply(X[:rows]), leaves)
    values = [tree.tree_.value[own, 0, 0] for tree, own in zip(forest, leaves.T, strict=True)]
    np.testing.assert_allclose(forest.predict(X[:rows]), np.mean(values, axis=0))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(4, bootstrap=False),
        HistGradientBoostingClassifier(max_iter=10**9, early_stopping=False),
        IsolationForest(n_estimators=10**5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_ctrl_c_ends_a_fit_and_leaves_no_half_model(model, interrupt):
    # Each split of a tree takes one row off, which is many minutes of work.
    X, y = np.arange(1e6)[:, None], np.arange(10**6) % 2
    small = {"max_iter": 2, "n_estimators": 2}
    small = {name: value for name, value in small.items() if hasattr(model, name)}
    large = model.get_params()
    model.set_params(random_state=0, **small).fit(X[:50], y[:50])
    before = model.predict(X[:50])
    interrupt(model.set_params(**large).fit, X, y)
    with pytest.raises(NotFittedError):
        model.predict(X[:50])
    model.set_params(random_state=0, **small).fit(X[:50], y[:50])
    np.testing.assert_array_equal(model.predict(X[:50]), before)


def test_boosting_resumes_after_ctrl_c(interrupt):
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 7
    model = HistGradientBoostingClassifier(max_iter=1, warm_start=True).fit(X, y)
    interrupt(model.set_params(max_iter=10**9).fit, X, y)
    model.set_params(max_iter=model.n_iter_ + 1).fit(X, y)
    whole = clone(model).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "field", "damage", "message"),
    [
        (RandomForestClassifier(2), "_bagging", lambda _: (0, None, 5), "rows, weights and draws"),
        (RandomForestClassifier(2), "estimators_", lambda _: [], "needs trees"),
        (RandomForestClassifier(2), "classes_", lambda labels: labels[:2], "needs trees"),
        (HistGradientBoostingClassifier(max_iter=2), "_trees", lambda trees: trees[1:], "3 trees"),
        (IsolationForest(n_estimators=2), "n_features_in_", lambda _: 1, "needs trees"),
    ],
)
def test_a_damaged_ensemble_is_refused(model, field, damage, message):
    model.fit(np.arange(60).reshape(30, 2), np.arange(30) % 3)
    setattr(model, field, damage(getattr(model, field)))
    with pytest.raises(ValueError, match=message):
        load_damaged(model)
