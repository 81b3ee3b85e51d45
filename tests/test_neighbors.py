"""Neighbour searches and pairwise distances, against SciPy in float64 and scikit-learn."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics.pairwise
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from emery import neighbors
from emery.metrics import pairwise, pairwise_distances
from emery.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from tests.helpers import load_damaged, round_trip

METRICS = [
    {"metric": "euclidean"},
    {"metric": "sqeuclidean"},
    {"metric": "cityblock"},
    {"metric": "chebyshev"},
    {"metric": "cosine"},
    {"metric": "minkowski", "p": 3},
]
# Reached by the tree, the full scan and the screened scan.
SHAPES = [(700, 3), (301, 11), (1100, 19)]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def low_rank(rows, features, seed=0):
    return normal(rows, 6, seed=seed) @ normal(6, features) + 0.05 * normal(
        rows, features, seed=seed + 9
    )


def assert_exact(points, queries, count=5, **metric):
    distances, rows = NearestNeighbors(**metric).fit(points).kneighbors(queries, count)
    expected = cdist(queries.astype(float), points.astype(float), **metric)
    assert_allclose(distances, np.sort(expected)[:, :count], rtol=2e-5)
    assert_allclose(np.take_along_axis(expected, rows, axis=1), distances, rtol=2e-5)


@pytest.mark.kernels
@pytest.mark.parametrize("metric", METRICS, ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_searches_are_exact(shape, metric):
    points, queries = normal(*shape), normal(37, shape[1], seed=1)
    assert_exact(points, queries, **metric)
    assert_exact(points.astype(np.float32), queries[:1], count=len(points), **metric)
    expected = cdist(queries, points, **metric)
    radius = np.quantile(expected, 0.05)
    search = NearestNeighbors(radius=radius, **metric).fit(points)
    graph = search.radius_neighbors_graph(queries, mode="distance")
    assert_allclose(graph.toarray(), np.where(expected <= radius, expected, 0))
    assert_allclose(pairwise_distances(queries, points, **metric), expected, atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [*SHAPES, (4200, 100)])
def test_searches_hold_far_from_the_origin(shape, dtype):
    data = low_rank(*shape)
    far_apart = data + 1e4 * np.sign(normal(shape[0], 1))
    with_outlier = np.r_[data[:1] * 1e15, data[1:]]
    for points in (data + 1e4, far_apart, with_outlier, data * 1e-25, data * 1e-11, data * 1e25):
        assert_exact(points[:-20].astype(dtype), points[-20:].astype(dtype))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("shape", [*SHAPES, (9000, 9)])
def test_ties_go_to_the_earlier_row(shape, p, form):
    points = (normal(*shape) > 1).astype(float)
    expected = cdist(points[:40], points, "minkowski", p=p)
    search = NearestNeighbors(n_neighbors=9, p=p).fit(form(points))
    assert_array_equal(search.kneighbors(points[:40])[1], expected.argsort(kind="stable")[:, :9])
    counts = [len(rows) for rows in search.radius_neighbors(points[:40], 1, False)]
    assert_array_equal(counts, (expected <= 1).sum(axis=1))


def test_a_row_is_not_its_own_neighbour():
    search = NearestNeighbors(n_neighbors=1).fit([[0], [0], [0], [5]])
    assert search.kneighbors(return_distance=False).tolist() == [[1], [0], [0], [0]]
    assert [r.tolist() for r in search.radius_neighbors()[1]] == [[1, 2], [0, 2], [0, 1], []]
    assert search.kneighbors_graph(mode="distance")[3, 0] == 5
    with pytest.raises(ValueError, match="n_neighbors is 4, but there are only 3"):
        search.kneighbors(n_neighbors=4)


def test_a_zero_row_is_at_a_right_angle_to_everything():
    search = NearestNeighbors(n_neighbors=2, metric="cosine").fit([[0, 0], [1e200, 0]])
    assert_allclose(search.kneighbors([[0, 0], [-1, 0]])[0], [[1, 1], [1, 2]])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize("outputs", [(), (2,)])
def test_predictions_agree_with_scikit_learn(weights, outputs):
    X, y = normal(200, 6), normal(200, *outputs, seed=1)
    queries = np.r_[X[:3], normal(50, 6, seed=2)]
    for name, target, method in [
        ("KNeighborsRegressor", y, "predict"),
        ("KNeighborsClassifier", y.round(), "predict"),
        ("KNeighborsClassifier", y > 0, "predict_proba"),
    ]:
        models = [
            getattr(m, name)(weights=weights).fit(X, target) for m in (neighbors, sklearn.neighbors)
        ]
        for data in (queries, None):
            assert_allclose(*(getattr(model, method)(data) for model in models), atol=1e-9)


def test_precomputed_and_sparse_data_give_the_same_predictions():
    X, queries, y = normal(80, 7).clip(0), normal(9, 7, seed=1).clip(0), normal(80, seed=2)
    expected = KNeighborsRegressor().fit(X, y).predict(queries)
    given = KNeighborsRegressor(metric="precomputed").fit(cdist(X, X), y)
    assert_allclose(given.predict(cdist(queries, X)), expected)
    saved = round_trip(KNeighborsRegressor().fit(sparse.csr_array(X), y))
    assert_allclose(saved.predict(sparse.csc_matrix(queries)), expected)


def test_labels_outside_the_classes_are_refused_on_loading():
    model = KNeighborsClassifier(1).fit([[0], [1]], [0, 1])
    model._y[0] = 2
    with pytest.raises(ValueError, match="not all among classes_"):
        load_damaged(model)


@pytest.mark.parametrize("shape", [(5000, 3), (5000, 100)])
def test_the_thread_count_changes_nothing(shape, at_thread_counts):
    X = low_rank(*shape).astype(np.float32)
    results = at_thread_counts(lambda: NearestNeighbors().fit(X).kneighbors(X[:300] + 0.1))
    assert len({np.stack(result).tobytes() for result in results}) == 1


@pytest.mark.kernels
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", pairwise.__all__)
def test_pairwise_functions_agree_with_scikit_learn(name, form):
    X, Y = form(normal(70, 33).clip(0) * (np.arange(70) > 0)[:, None]), form(normal(5, 33, seed=1))
    ours, theirs = getattr(pairwise, name), getattr(sklearn.metrics.pairwise, name)
    for arguments in [(X,), (X, Y), (Y.astype(np.float32), X)]:
        assert_allclose(ours(*arguments), theirs(*arguments), atol=1e-6)
    assert ours(X.astype(np.float32)).dtype == np.float32
    with pytest.raises(ValueError, match=f"{name}: X has 33 features, but Y has 1"):
        ours(X, [[1]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("queries", [1, 3, 300])
@pytest.mark.parametrize("metric", ["product", "euclidean", "sqeuclidean", "cityblock"])
def test_pairs_of_sparse_rows(metric, queries, dtype, at_thread_counts):
    random = np.random.default_rng(0)
    X, Y = (
        (random.normal(size=(rows, 2000)) * (random.random((rows, 2000)) < 0.01)).astype(dtype)
        for rows in (queries, 400)
    )
    Y[0], Y[1] = X[0], 0
    if metric == "product":
        measure, expected = pairwise.linear_kernel, X.astype(np.float64) @ Y.T
    else:
        measure, expected = partial(pairwise_distances, metric=metric), cdist(X, Y, metric)
    results = at_thread_counts(lambda: measure(sparse.csr_array(X), sparse.csc_matrix(Y)))
    assert results[0].dtype == dtype and results[0].flags.c_contiguous
    assert_allclose(results[0], expected, rtol=8 * np.finfo(dtype).eps, atol=1e-14)
    assert (results[0][0, 0] == 0) == (metric != "product")
    assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("forms", ["ss", "sd", "ds"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("offset", [1e9, 1e15, 1.5e308])
def test_sparse_distances_hold_far_from_the_origin(offset, metric, forms):
    X = sparse.random_array((40, 30), density=0.1, rng=0).toarray()
    X[::2, 7] += offset
    sides = (sparse.csr_array(X) if form == "s" else X for form in forms)
    assert_allclose(pairwise_distances(*sides, metric=metric), cdist(X, X, metric), rtol=1e-11)


def test_the_rbf_kernel_holds_far_from_the_origin():
    near = normal(60, 40)
    for X in (near + 1e4, near + 1e4 * np.sign(near[:, :1])):
        X = X.astype(np.float32)
        assert_allclose(pairwise.rbf_kernel(X), np.exp(-cdist(X, X, "sqeuclidean") / 40), atol=1e-5)
