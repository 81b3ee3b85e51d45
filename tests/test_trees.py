"""Decision trees, against scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.tree

import emery
from emery.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from emery.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree
from emery.tree._structure import Tree
from tests.helpers import load_damaged, round_trip


def make_data(kind, rows=600, missing=0.0, seed=0):
    """Random weights keep any two splits from tying. Half the columns have few values."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6)).astype(np.float32)
    X[:, 3:] = np.round(2 * X[:, 3:])
    signal = X[:, 0] * X[:, 1] + np.sin(X[:, 3]) + X[:, 2] + random.normal(size=rows)
    y = {
        "number": signal,
        "numbers": np.c_[signal, X[:, 4] + random.normal(size=rows)],
        "count": random.poisson(np.exp(signal / 4) * 3),
        "two": signal > 0,
        "four": np.digitize(signal, [-1, 0, 1]),
        "outputs": np.c_[np.digitize(signal, [-1, 1]), X[:, 4] > random.normal(size=rows)],
    }[kind]
    X[random.random(X.shape) < missing] = np.nan
    return X, y, random.uniform(0.5, 2, rows)


def fit_both(kind, missing=0.0, **settings):
    is_regression = kind in ("number", "numbers", "count")
    name = "DecisionTreeRegressor" if is_regression else "DecisionTreeClassifier"
    X, y, weights = make_data(kind, missing=missing)
    settings = {"min_samples_leaf": 12, "random_state": 0, **settings}
    models = [getattr(library, name)(**settings) for library in (emery.tree, sklearn.tree)]
    return X, *(model.fit(X, y, weights) for model in models)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    ("kind", "criterion"),
    [
        *((kind, name) for kind in ("two", "four", "outputs") for name in ("gini", "entropy")),
        ("number", "squared_error"),
        ("numbers", "squared_error"),
        ("count", "poisson"),
    ],
)
def test_grows_the_tree_of_scikit_learn(kind, criterion, missing):
    X, ours, theirs = fit_both(kind, missing, criterion=criterion, max_depth=4)
    for name in "children_left children_right feature n_node_samples".split():
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    for name in "threshold value impurity weighted_n_node_samples".split():
        np.testing.assert_allclose(
            getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-9
        )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    X[::7, :2] = np.nan
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("number", {"min_samples_leaf": 1}),
        ("number", {"max_leaf_nodes": 9}),
        ("number", {"ccp_alpha": 0.02}),
        ("number", {"min_samples_split": 0.2, "min_samples_leaf": 0.03}),
        ("number", {"min_weight_fraction_leaf": 0.1}),
        ("numbers", {"min_impurity_decrease": 0.02}),
        ("two", {"min_impurity_decrease": 0.005}),
        ("four", {"min_impurity_decrease": 0.02, "criterion": "entropy"}),
        ("four", {"class_weight": {0: 3, 1: 1, 2: 0.5, 3: 1}, "max_leaf_nodes": 12}),
    ],
)
def test_limits_agree_with_scikit_learn(kind, settings):
    X, ours, theirs = fit_both(kind, **settings)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("missing", [0, 0.03, 0.85])
@pytest.mark.parametrize("kind", ["number", "numbers", "count", "two", "four"])
def test_features_that_mostly_have_one_value(kind, missing):
    X, y, weights = make_data(kind, rows=1500, missing=missing)
    X[:, 1:][abs(X[:, 1:]) < [1.3, 1.6, 2.5, 3.5, 2.5]] = 0.5
    settings = {"min_samples_leaf": 12, "random_state": 0}
    settings |= {"criterion": "poisson"} if kind == "count" else {}
    name = "DecisionTreeClassifier" if kind in ("two", "four") else "DecisionTreeRegressor"
    ours, theirs = (
        getattr(library, name)(**settings).fit(X, y, weights)
        for library in (emery.tree, sklearn.tree)
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 10
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)


def test_the_pruning_path_agrees_and_each_alpha_cuts_a_branch():
    X, y, _ = make_data("number", 120)
    ours = DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    theirs = sklearn.tree.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)
    sizes = [DecisionTreeRegressor(ccp_alpha=a).fit(X, y).get_n_leaves() for a in ours.ccp_alphas]
    assert (np.diff(sizes) < 0).all() and sizes[-1] == 1


@pytest.fixture
def iris_tree():
    X, y = emery.datasets.load_iris(return_X_y=True)
    return DecisionTreeClassifier(max_depth=2).fit(X[:, 2:], y)


def test_the_textbook_tree_of_iris(iris_tree):
    tree = iris_tree.tree_
    counts = (tree.value[:, 0] * tree.n_node_samples[:, None])[tree.children_left < 0]
    assert counts.round().tolist() == [[50, 0, 0], [0, 49, 5], [0, 1, 45]]


@pytest.mark.parametrize(("unit", "origin"), [(1e-20, 0), (1e20, 0), (1, 1e9)])
def test_the_unit_and_origin_of_the_data_do_not_matter(unit, origin):
    X, y, _ = make_data("number")
    model = DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    expected = model.fit(X, y).apply(X)
    np.testing.assert_array_equal(model.fit(X * unit, y * unit + origin).apply(X * unit), expected)


def test_splits_neighbouring_floats_and_missing_values_but_not_the_two_zeros():
    X = np.array([1, np.nextafter(np.float32(1), 2), np.nan, 0.0, -0.0], np.float32)[:, None]
    for splitter in ("best", "random"):
        model = DecisionTreeRegressor(splitter=splitter).fit(X, [0, 1, 2, 3, 4])
        assert model.predict(X).tolist() == [0, 1, 2, 3.5, 3.5]


def test_a_very_deep_tree_is_grown_saved_and_printed():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = round_trip(DecisionTreeClassifier().fit(X, y))
    assert model.get_depth() == 2999 and model.score(X, y) == 1
    assert export_text(model, max_depth=3000).count("class") == 3000


@pytest.mark.parametrize(
    ("name", "node", "value"),
    [
        ("children_left", 0, 0),
        ("children_left", 1, 2),
        ("children_right", 0, 5),
        ("children_right", 0, 3),
        ("children_right", 2, -7),
        ("feature", 0, 2),
        ("feature", 2, -1),
        ("category_set", 0, 0),
    ],
)
def test_damaged_indices_are_refused(iris_tree, name, node, value):
    parts = iris_tree.tree_.get_params()
    parts[name] = parts[name].copy()
    parts[name][node] = value
    with pytest.raises(ValueError, match=r"Tree: .*node"):
        Tree(**parts)
    setattr(iris_tree.tree_, name, parts[name])
    with pytest.raises(ValueError, match=r"Tree: .*node"):
        load_damaged(iris_tree)


def test_values_may_be_edited_but_not_the_routing(iris_tree):
    iris_tree.tree_.value[1] = [0, 0, 1]
    assert iris_tree.predict([[1, 0.1]]) == 2
    with pytest.raises(ValueError, match="read-only"):
        iris_tree.tree_.children_left[2] = -1


@pytest.mark.parametrize("kind", ["four", "number", "numbers"])
@pytest.mark.parametrize("options", [{}, {"max_depth": 1, "spacing": 2, "show_weights": True}])
def test_text_agrees_with_scikit_learn(kind, options):
    _, ours, theirs = fit_both(kind, max_depth=4)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


def test_the_plot_shows_each_node_without_overlap(iris_tree):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    boxes = plot_tree(iris_tree, class_names=list("abc"), filled=True, ax=axes)
    assert boxes[3].get_text() == "gini = 0.168\nsamples = 54\nvalue = [0, 49, 5]\nclass = b"
    axes.figure.draw_without_rendering()
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes]
    assert [frame.count_overlaps(frames) for frame in frames] == [1] * 5
    assert [box.get_text() for box in plot_tree(iris_tree, max_depth=0, ax=axes)][1:] == [
        "(...)"
    ] * 2


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_array])
@pytest.mark.parametrize("features", [3, 4000])
def test_sparse_rows_reach_the_leaves_of_dense_ones(features, form):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, features)) * (random.random((300, features)) < 0.2)
    X[:20], X[250::7, 0] = 0, np.nan
    y = np.nan_to_num(X[:, :3], nan=5).sum(axis=1)
    tree = DecisionTreeRegressor().fit(X, y)
    forest = RandomForestRegressor(3, max_features="sqrt").fit(X, y)
    isolation = IsolationForest(n_estimators=3).fit(X)
    for method in tree.predict, tree.apply, forest.predict, forest.apply, isolation.score_samples:
        for rows in slice(None), slice(1), slice(250, 251):
            np.testing.assert_array_equal(method(form(X[rows])), method(X[rows]))
    assert (tree.decision_path(form(X)) != tree.decision_path(X)).nnz == 0


@pytest.mark.parametrize("shape", [(20, 50), (400, 300), (3000, 60)])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="entropy", max_features=1, min_samples_leaf=2),
        DecisionTreeRegressor(splitter="random"),
        DecisionTreeRegressor(max_leaf_nodes=30),
        RandomForestClassifier(3, oob_score=True),
        RandomForestRegressor(3, max_features="sqrt"),
        IsolationForest(n_estimators=3, max_features=0.5, contamination=0.1),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore:.*out-of-bag")
def test_sparse_rows_grow_the_trees_of_dense_ones(model, shape):
    random = np.random.default_rng(0)
    # Features run from absent to common, with ties, both signs, NaN and stored zeros.
    stored = random.random(shape) < np.geomspace(1e-4, 0.5, shape[1])
    values = random.choice([np.nan, *range(-9, 20)], shape)
    X, y = np.where(stored, values, 0), random.integers(3, size=shape[0])
    grown = []
    for data in X, sp.csr_array((values[stored], stored.nonzero()), shape):
        model.set_params(random_state=0).fit(data, y, sample_weight=1 + np.arange(len(y)) % 3)
        trees = [member.tree_.get_params() for member in getattr(model, "estimators_", [model])]
        grown.append([trees, getattr(model, "oob_score_", None), getattr(model, "offset_", None)])
    np.testing.assert_equal(*grown)


def test_sparse_rows_are_never_all_dense_at_once():
    X, y = sp.eye_array(200_000), np.r_[1, 2, np.zeros(199_998)]
    assert DecisionTreeRegressor().fit(X, y).predict(X)[:3].tolist() == [1, 2, 0]


@pytest.mark.parametrize("features", [5, 400])
def test_a_lone_random_tree_grows_as_it_does_among_others(features):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, features)) * (random.random((100, features)) < 0.3)
    X[::9, ::2] = np.nan
    model = DecisionTreeRegressor(splitter="random", max_features=1)
    problem = model._read_problem(X.astype(np.float32), random.normal(size=100), None)
    alone, among = (model._grow(problem, seeds, "random")[0] for seeds in ([1], [1, 2]))
    np.testing.assert_equal(alone.get_params(), among.get_params())
