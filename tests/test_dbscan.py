import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster as reference
from sklearn.neighbors import kneighbors_graph

from emery.cluster import DBSCAN
from tests.helpers import run_python


def blobs(seed, rows, features):
    random = np.random.default_rng(seed)
    centres = 3 * random.normal(size=(6, features))
    return centres[random.integers(6, size=rows)] + random.normal(size=(rows, features))


def radius_for(X, neighbours, metric="euclidean", **options):
    """A radius within which a typical row has this many others, and that no pair ties with."""
    distances = np.sort(cdist(X[:50], X, metric, **options), axis=1)
    return 1.0001 * np.median(distances[:, neighbours])


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


def check(X, weights=None, **params):
    ours = DBSCAN(**params).fit(X, sample_weight=weights)
    assert_same(ours, reference.DBSCAN(**params).fit(X, sample_weight=weights))
    return ours


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("features", [1, 2, 3, 5, 40])
@pytest.mark.parametrize("min_samples", [1, 4, 20])
def test_labels_are_those_of_scikit_learn(at_thread_counts, min_samples, features, dtype):
    X = blobs(features, 1200, features).astype(dtype)
    params = {"eps": radius_for(X, min_samples), "min_samples": min_samples}
    theirs = reference.DBSCAN(**params).fit(X.astype(np.float64))
    for ours in at_thread_counts(lambda: DBSCAN(**params).fit(X)):
        assert_same(ours, theirs)
        np.testing.assert_array_equal(ours.components_, X[theirs.core_sample_indices_])


@pytest.mark.parametrize("features", [2, 3, 12])
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "sqeuclidean", "cosine", "minkowski"])
def test_metrics(metric, features):
    X, options = blobs(1, 600, features), {"p": 3} if metric == "minkowski" else {}
    check(X, eps=radius_for(X, 5, metric, **options), metric=metric, **options)


@pytest.mark.parametrize("features", [1, 2, 3, 4])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "sqeuclidean"])
def test_duplicates_and_pairs_at_exactly_eps(metric, features):
    X = np.random.default_rng(0).integers(round(1500 ** (1 / features)), size=(500, features))
    for eps in (1, 2, 3):
        check(X.astype(float), eps=eps, min_samples=2 * eps + 1, metric=metric)


@pytest.mark.parametrize("min_samples", [5, 150])
def test_wide_rows_near_a_subspace(min_samples):
    X = blobs(7, 4200, 8) @ np.random.default_rng(0).normal(size=(8, 100))
    check(X, eps=radius_for(X, min_samples), min_samples=min_samples)


@pytest.mark.parametrize("features", [2, 6])
@pytest.mark.parametrize("least", [0, -2])
def test_weights(features, least):
    X, weights = blobs(2, 800, features), np.random.default_rng(0).integers(least, 6, 800) / 2
    check(X, weights, eps=radius_for(X, 6), min_samples=6)


@pytest.mark.parametrize("features", [1, 2, 3, 20])
def test_outliers_and_float32_far_from_the_origin(features):
    X = blobs(3, 700, features)
    eps = radius_for(X, 5)
    X = (X + 10_000).astype(np.float32)
    X[::100], X[1::100, 0] = 1e30, -1e15
    exact = cdist(X, X)
    assert_same(DBSCAN(eps).fit(X), reference.DBSCAN(eps, metric="precomputed").fit(exact))


@pytest.mark.parametrize("features", [2, 3, 8])
def test_extreme_radii(features):
    X = blobs(4, 100, features).repeat(3, axis=0)
    for eps in (1e-12, 1e-150, 1e-300):
        assert (DBSCAN(eps, min_samples=3).fit_predict(X) == np.arange(100).repeat(3)).all()
    for eps in (1e100, 1e300):
        assert not DBSCAN(eps).fit_predict(X).any()


@pytest.mark.parametrize("bridged", [False, True])
def test_crowded_cells_that_touch_at_one_pair_or_none(bridged):
    along = np.random.default_rng(0).random(1000)
    X = np.c_[along, -along]
    X[500:] += 1.001 / np.sqrt(2)
    X[-1] = X[499] + (0.9999 if bridged else 1.0001) / np.sqrt(2)
    assert check(X, eps=1).labels_.max() == (not bridged)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("features", [10, 400])
def test_sparse_rows(metric, features):
    X = np.zeros((300, features))
    X[:, :4] = blobs(5, 300, 4)
    eps = radius_for(X, 12, metric.replace("manhattan", "cityblock"))
    X[::50] = 0
    fitted = check(sparse.csr_matrix(X), eps=eps, min_samples=12, metric=metric)
    assert sparse.issparse(fitted.components_)


def test_precomputed_distances_need_not_be_mutual():
    X = blobs(6, 400, 2)
    params = {"eps": radius_for(X, 4), "min_samples": 4, "metric": "precomputed"}
    check(cdist(X, X), **params)
    check(cdist(X, X).astype(np.float32), np.arange(400) % 3, **params)
    check(cdist(X, X) * np.random.default_rng(0).uniform(0.5, 2, (400, 400)), **params)
    graph = kneighbors_graph(np.r_[X, X[:50]], 4, mode="distance")
    assert_same(DBSCAN(**params).fit(graph), reference.DBSCAN(**params).fit(graph))


def test_bad_input():
    with pytest.raises(ValueError, match=r"DBSCAN: precomputed .* square, but have shape \(3, 2\)"):
        DBSCAN(metric="precomputed").fit(np.ones((3, 2)))
    with pytest.raises(ValueError, match=r"DBSCAN: sample_weight must have shape \(3,\)"):
        DBSCAN().fit(np.ones((3, 2)), sample_weight=[1, 2])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_dense_blobs_take_little_memory():
    program = """
import numpy as np
from emery.cluster import DBSCAN
truth = np.arange(12).repeat(15_000)
X = 1000.0 * truth[:, None] + 15 * np.random.default_rng(0).normal(size=(len(truth), 2))
assert (DBSCAN(40, min_samples=10).fit_predict(X) == truth).all()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(run_python(program)) < 500_000  # Kilobytes.
