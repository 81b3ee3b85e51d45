import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from emery.cluster import KMeans
from tests.ranks.collectives import on_every_rank


def blobs(rows=300, features=4):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, features)) + 4 * random.integers(3, size=(rows, 1))


def assert_same_as_whole(rank, cuts, X, weights=None, clusters=5, **options):
    own = slice(cuts[rank], cuts[rank + 1])
    whole = KMeans(clusters, random_state=0, **options).fit(X, sample_weight=weights)
    shard = KMeans(clusters, random_state=rank, **options)
    shard.fit(X[own], sample_weight=None if weights is None else weights[own], sharded=True)
    precision = 100 * np.finfo(X.dtype).eps
    np.testing.assert_array_equal(shard.labels_, whole.labels_[own])
    np.testing.assert_allclose(shard.cluster_centers_, whole.cluster_centers_, precision, precision)
    assert shard.inertia_ == pytest.approx(whole.inertia_, float(precision))
    assert (shard.n_iter_, shard.cluster_centers_.dtype) == (whole.n_iter_, X.dtype)
    assert len(set(on_every_rank(shard.cluster_centers_.tobytes()))) == 1


def uneven(size):
    return [0, 70, 300] if size == 2 else [0, 2, 190, 300]


def check_shards_cluster_as_one_matrix(rank, size):
    X = blobs()
    for init in ("k-means++", "random", X[:5]):
        assert_same_as_whole(rank, uneven(size), X, init=init, n_init=1)
    assert_same_as_whole(rank, uneven(size), (X + 1e4).astype(np.float32), tol=0.01)
    assert_same_as_whole(rank, uneven(size), sparse.csr_array(X * (X > 1)), max_iter=3)
    # Long rows make the seeding draw candidates ahead.
    assert_same_as_whole(rank, uneven(size), blobs(features=200), clusters=12, max_iter=1)


def check_weightless_and_empty_shards(rank, size):
    X, weights = blobs() + 50, np.random.default_rng(1).random(300) * (np.arange(300) >= 70)
    assert_same_as_whole(rank, uneven(size), X, weights, max_iter=4)
    cuts = [0, 0, 300] if size == 2 else [0, 0, 100, 300]
    assert_same_as_whole(rank, cuts, X.astype(np.float32), tol=0.01)
    assert_same_as_whole(rank, cuts, X, weights, init="random", n_init=2, max_iter=2)


def check_empty_clusters_take_points_from_any_shard(rank, size):
    X = blobs()
    assert_same_as_whole(rank, uneven(size), X, init=np.vstack([X[:2], X[:3] + 99]), max_iter=3)
    with pytest.warns(UserWarning, match="only 2 distinct"):
        KMeans(3).fit(np.full((4, 1), rank % 2), sharded=True)


def check_shards_that_do_not_fit_together(rank, size):
    with pytest.raises(ValueError, match="same features"):
        KMeans(2).fit(blobs(features=2 + rank), sharded=True)
    with pytest.raises(ValueError, match=r"same columns.*\('a', 'b'\) and \('b', 'a'\)"):
        frame = pd.DataFrame(blobs(features=2), columns=list("ba" if rank else "ab"))
        KMeans(2).fit(frame, sharded=True)
    with pytest.raises(ValueError, match="n_clusters is 2 on rank 0 and 3 on rank 1"):
        KMeans(2 + rank).fit(blobs(), sharded=True)
    with pytest.raises(ValueError, match=f"n_samples={size}"):
        KMeans(4).fit([[rank]], sharded=True)
