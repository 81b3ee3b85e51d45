import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from emery.cluster import KMeans, MiniBatchKMeans, kmeans_plusplus
from emery.exceptions import ConvergenceWarning
from tests.test_kmeans import both_dtypes, plain_lloyd, squared_distances

pytestmark = pytest.mark.kernels

both_kinds = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])


def make_sparse(rows, features, density, dtype=np.float64):
    return sparse.random_array((rows, features), density=density, format="csr", dtype=dtype, rng=0)


# Centres that are transposed and that are read in place, in whole and partial strips.
@pytest.mark.parametrize(
    "shape", [(500, 40, 0.2, 35), (90, 700, 0.03, 5), (300, 9, 0.5, 16)], ids=str
)
@both_dtypes
def test_matches_plain_lloyd(shape, dtype):
    X = make_sparse(*shape[:3], dtype)
    dense, weights = X.toarray(), np.random.default_rng(0).choice([0, 0.3, 2], shape[0])
    weights[: shape[3]] = 1
    model = KMeans(shape[3], init=lambda data, count, random_state: data[:count], max_iter=5, tol=0)
    model.fit(X, sample_weight=weights)
    centres, labels, inertia = plain_lloyd(dense, dense[: shape[3]], 5, weights)
    rounding = 32 * float(np.finfo(dtype).eps)
    assert model.cluster_centers_.dtype == dtype
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, atol=rounding)
    assert model.inertia_ == pytest.approx(inertia, rel=rounding)
    assert model.score(X, sample_weight=weights) == pytest.approx(-inertia, rel=rounding)
    assert_allclose(model.transform(X) ** 2, squared_distances(dense, centres), atol=8 * rounding)
    assert_array_equal(model.transform(X[:1]), model.transform(X)[:1])


@both_kinds
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_matches_dense_input(kind, init, form):
    X = make_sparse(300, 150, 0.1).toarray()
    X[100:104] = 0
    ours, dense = (kind(7, init=init, tol=1e-3, random_state=0).fit(data) for data in (form(X), X))
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-13)
    assert_array_equal(ours.predict(form(X)), dense.labels_)
    assert ours.n_iter_ == dense.n_iter_


def test_seeds_match_those_of_dense_input():
    X = make_sparse(400, 600, 0.05)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    seeds = [kmeans_plusplus(data, 30, random_state=0) for data in (X, X.toarray())]
    np.testing.assert_equal(*seeds)


@both_kinds
def test_is_never_made_dense(kind):
    X = make_sparse(5000, 50_000, 1e-4, np.float32)
    tracemalloc.start()
    kind(4, max_iter=2, tol=1e-4, random_state=0).fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 5000 * 50_000 / 100


def test_float32_far_from_the_origin():
    X = make_sparse(200, 20, 0.3, np.float32).toarray()
    X[:, 0] += 1e4
    model = KMeans(5, init=X[:5], max_iter=4, tol=0).fit(sparse.csr_array(X))
    assert_array_equal(model.labels_, plain_lloyd(X, X[:5], 4)[1])


@both_dtypes
@pytest.mark.parametrize("distinct", [[[0.1, 0], [0, 1 / 3], [0, 0]], [[0, 0]]])
def test_fewer_distinct_rows_than_clusters(dtype, distinct):
    X = sparse.csr_array(np.repeat(np.array(distinct, dtype), 7, axis=0))
    with pytest.warns(ConvergenceWarning, match=f"only {len(distinct)} distinct clusters"):
        model = KMeans(5, tol=0, random_state=0).fit(X)
    assert model.inertia_ == 0
    assert model.n_iter_ < 10


def test_an_empty_cluster_takes_the_farthest_row():
    X = sparse.csr_array([[0.0, 1], [1, 0], [0, 9]])
    model = KMeans(2, init=[[0, 0], [99, 99]]).fit(X)
    assert model.cluster_centers_.tolist() == [[0.5, 0.5], [0, 9]]


@both_kinds
def test_same_bits_at_any_thread_count(kind, at_thread_counts):
    X = make_sparse(3000, 2000, 0.02)
    fits = at_thread_counts(lambda: vars(kind(20, max_iter=2, random_state=0).fit(X)))
    np.testing.assert_equal(fits[1:], fits[:1] * 3)
