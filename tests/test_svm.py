"""SVC and SVR, against scikit-learn and the conditions for an optimum."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from emery.exceptions import ConvergenceWarning
from emery.metrics import log_loss
from emery.metrics.pairwise import rbf_kernel
from emery.svm import SVC, SVR
from tests.helpers import round_trip

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear", "C": 0.1},
    {"kernel": "poly", "coef0": 1, "gamma": "auto"},
    {"kernel": "sigmoid", "gamma": 0.005},
]


def blobs(rows, features=5, classes=3, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return random.normal(size=(rows, features)) + 1.5 * np.eye(classes, features)[y] + 1, y


@pytest.mark.kernels
@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize(("classes", "features"), [(2, 5), (4, 30)])
def test_svc_agrees_with_scikit_learn(settings, classes, features):
    X, y = blobs(450, features, classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    ours, theirs = (
        kind(tol=1e-7, class_weight={0: 2}, **settings).fit(X, y, weights)
        for kind in (SVC, sklearn.svm.SVC)
    )
    for name in ["support_", "n_support_", "support_vectors_", "class_weight_", "intercept_"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-2)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert_allclose(getattr(ours, "coef_", 0), getattr(theirs, "coef_", 0), atol=1e-4)
    queries = blobs(40, features, classes, seed=2)[0]
    for options in [
        {},
        {"break_ties": True},
        {"break_ties": False, "decision_function_shape": "ovo"},
    ]:
        ours.set_params(**options), theirs.set_params(**options)
        assert_allclose(
            ours.decision_function(queries), theirs.decision_function(queries), atol=1e-3
        )
        assert_array_equal(ours.predict(queries), theirs.predict(queries))


@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize("rows", [60, 300])
def test_svr_agrees_with_scikit_learn(settings, rows):
    X, y = blobs(rows)
    y = y + np.sin(X[:, 0])
    ours, theirs = (
        kind(tol=1e-7, **settings).fit(X, y, 1 + (y > 1)) for kind in (SVR, sklearn.svm.SVR)
    )
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-3)


@pytest.mark.parametrize("cache_size", [1e-9, 0.1, 200])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_result_is_optimal_far_from_the_origin_with_any_cache(cache_size, dtype):
    X, y = blobs(700, 30, 2)
    X = (X + 1e4).astype(dtype)
    model = SVC(cache_size=cache_size).fit(X, y)
    alpha = np.zeros(len(y))
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    margins = (2 * y - 1) * model.decision_function(X)
    assert abs(model.dual_coef_.sum()) < 1e-9
    assert margins[alpha < 1].min() > 1 - model.tol
    assert margins[alpha > 0].max() < 1 + model.tol


@pytest.mark.parametrize("features", [5, 120])
def test_every_way_to_give_the_kernel_agrees(features):
    X, y = blobs(90, features)
    model = SVC(gamma="auto", tol=1e-8, decision_function_shape="ovo")
    expected = model.fit(X, y).decision_function(X[:9])
    for kernel, data in [("rbf", sparse.csr_matrix(X)), ("precomputed", rbf_kernel(X))]:
        saved = round_trip(model.set_params(kernel=kernel).fit(data, y))
        assert_allclose(saved.decision_function(data[:9]), expected, atol=1e-6)
    assert_allclose(
        model.set_params(kernel=rbf_kernel).fit(X, y).decision_function(X[:9]), expected, atol=1e-6
    )


@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_sparse_rows_give_what_scikit_learn_finds(name, settings, at_thread_counts):
    X = sparse.random_array((500, 300), density=0.03, rng=0, format="lil")
    X[:3] = 0
    X = sparse.csr_matrix(X)
    y = np.digitize(X @ np.random.default_rng(0).normal(size=300), [-0.5, 0.5])

    def decide(kind):
        model = kind(tol=1e-7, cache_size=0.1, **settings).fit(X, y)
        return getattr(model, "decision_function", model.predict)(X[:40])

    results = at_thread_counts(lambda: decide({"SVC": SVC, "SVR": SVR}[name]))
    assert_allclose(results[0], decide(getattr(sklearn.svm, name)), atol=1e-4)
    assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_column_far_from_the_origin_changes_no_decision(kernel, form):
    X = sparse.random_array((200, 200), density=0.02, rng=0).toarray()
    X[:, 0] = np.arange(200) % 16 / 8
    y = X.sum(axis=1) > 3
    expected = sklearn.svm.SVC(kernel=kernel, gamma=0.5, tol=1e-7).fit(X, y).decision_function(X)
    X[:, 0] += 2**30
    model = SVC(kernel=kernel, gamma=0.5, tol=1e-7).fit(form(X), y)
    for queries in (X, sparse.csr_array(X)):
        assert_allclose(model.decision_function(queries), expected, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_unit_of_sparse_float32_rows_changes_no_decision(unit):
    X, y = sparse.random_array((60, 200), density=0.02, dtype=np.float32, rng=0), [0, 1] * 30
    found, expected = (SVC(tol=1e-7).fit(x, y).decision_function(x) for x in (X * unit, X))
    assert_allclose(found, expected, atol=1e-5)


def test_sparse_rows_need_no_dense_copy_and_no_whole_kernel_matrix():
    X = sparse.eye_array(200_000, format="csr")
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=5, cache_size=20).fit(X, np.arange(200_000) % 2)
    assert model.n_support_.tolist() == [5, 5]


def test_a_row_without_weight_is_as_good_as_absent():
    X, y = blobs(90)
    kept = (y != 1) & (np.arange(90) % 3 > 0)
    weighted, reduced = SVC(gamma=1).fit(X, y, kept), SVC(gamma=1).fit(X[kept], y[kept])
    assert_array_equal(weighted.predict(X), reduced.predict(X))
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_as_good_as_scikit_learns(classes):
    (X, y), (queries, truth) = blobs(500, 5, classes), blobs(500, 5, classes, seed=1)
    ours, theirs = (
        kind(probability=True, random_state=0).fit(X, y).predict_proba(queries)
        for kind in (SVC, sklearn.svm.SVC)
    )
    assert_allclose(ours, theirs, atol=0.06)
    assert log_loss(truth, ours) < 1.02 * log_loss(truth, theirs)
    assert not hasattr(SVC(), "predict_proba")


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_two_close_points_far_from_the_origin_take_few_iterations(kernel, gamma):
    X = [[1, 99999], [2, 99999]]
    model = SVC(kernel=kernel, gamma=gamma).fit(X, [0, 1])
    assert model.n_iter_[0] < 10
    assert model.predict(X).tolist() == [0, 1]


def test_badly_scaled_features_take_few_iterations():
    X, y = blobs(150, 4, 2)
    X *= [1, 3, 30, 1000]
    model = SVC(kernel="linear").fit(X, y)
    # The gap between the primal and dual objectives bounds the distance from the optimum.
    hinge = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0).sum()
    assert 0 <= (model.coef_**2).sum() + hinge - np.abs(model.dual_coef_).sum() + 1e-6 < 0.01
    assert model.n_iter_[0] < 100_000


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_neither_the_unit_of_x_nor_the_origin_of_y_matters(unit):
    X, y = blobs(250)
    scaled = (X * unit).astype(np.float32)
    moved = SVR().fit(scaled, y + 1e13).predict(scaled) - 1e13
    assert_allclose(moved, SVR().fit(X, y).predict(X), atol=0.01)


def test_a_tube_that_holds_every_row_needs_no_support_vectors():
    for kernel in ("rbf", "linear"):
        assert SVR(kernel=kernel, epsilon=5).fit([[0], [1]], [1, 3]).predict([[7]]) == 2


def test_trouble_is_reported():
    X, y = blobs(100)
    with pytest.warns(ConvergenceWarning, match="stopped after 3 iterations"):
        assert SVC(max_iter=3).fit(X, y).fit_status_ == 1
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", gamma=1, degree=9).fit(X * 1e30, y)
    with pytest.raises(ValueError, match="must be square"):
        SVC(kernel="precomputed").fit(X, y)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_thread_count_changes_nothing(classes, at_thread_counts):
    X, y = blobs(900, 70, classes)
    X = X.astype(np.float32)
    results = at_thread_counts(lambda: SVC().fit(X, y).decision_function(X).tobytes())
    assert len(set(results)) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_ends_a_long_fit(classes, interrupt):
    X, y = blobs(20_000, 5, classes)
    interrupt(SVC(C=1e9, max_iter=10**12, cache_size=10**4).fit, X, y)
    assert SVC().fit(X[:50], y[:50]).fit_status_ == 0


@pytest.mark.kernels
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_infinite_c_gives_a_hard_margin(kernel):
    X, y = blobs(600, classes=2)
    X[:, 0] += 9 * y
    flipped, weights = np.r_[1 - y[:5], y[5:]], np.arange(600) >= 5
    ours = SVC(C=np.inf, kernel=kernel, gamma=0.1, tol=1e-6).fit(X, flipped, weights)
    reference = sklearn.svm.SVC(C=np.inf, kernel=kernel, gamma=0.1, tol=1e-6).fit(X[5:], y[5:])
    assert_allclose(ours.decision_function(X), reference.decision_function(X), atol=1e-3)


def test_a_hard_margin_that_cannot_exist_warns():
    with pytest.warns(ConvergenceWarning, match="lower C"):
        SVC(C=np.inf, kernel="linear", max_iter=10**4).fit(*blobs(100))


def test_probabilities_say_what_they_need():
    with pytest.raises(AttributeError, match="no predict_proba unless probability=True"):
        SVC().fit(*blobs(30)).predict_proba([[0] * 5])
