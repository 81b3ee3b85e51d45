import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph

from emery.cluster import AgglomerativeClustering

LINKAGES = ("ward", "single", "complete", "average")
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def normal(rows, features, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, features))


def fit(x, linkage, **settings):
    return AgglomerativeClustering(linkage=linkage, compute_distances=True, **settings).fit(x)


def assert_same_as_scikit_learn(x, linkage, **settings):
    ours = fit(x, linkage, **settings)
    theirs = cluster.AgglomerativeClustering(**ours.get_params()).fit(x)
    np.testing.assert_allclose(ours.distances_, theirs.distances_, rtol=1e-9)
    for name in ("children_", "labels_", "n_clusters_", "n_leaves_", "n_connected_components_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


SHAPES = {
    "two rows": normal(2, 3),
    "plane, by the tree": normal(2100, 2),
    "wide": normal(150, 300),
    "float32 far from the origin": (10_000 + normal(400, 9)).astype(np.float32),
    "tight, distant groups": 1e-4 * normal(300, 5) + 100 * normal(3, 5, 1).repeat(100, axis=0),
    "groups too tight for float32": 1e-6 * normal(1400, 12) + normal(2, 12, 1).repeat(700, axis=0),
    "an outlier": np.vstack([normal(200, 4), np.full(4, 1e25)]),
    "one pair in each round": np.arange(1100.0)[:, None] ** 2.1,
    "one hub": np.diag(1 + np.arange(120) / 50),
    "copies and a constant": np.c_[normal(60, 3).repeat(np.arange(60) % 4 + 1, 0), np.ones(150)],
    "all alike": np.ones((70, 2)),
}


@pytest.mark.kernels
@each_linkage
@pytest.mark.parametrize("shape", SHAPES)
def test_heights_are_scipys(shape, linkage):
    x = SHAPES[shape]
    expected = hierarchy.linkage(x, linkage)[:, 2]
    np.testing.assert_allclose(fit(x, linkage).distances_, expected, rtol=1e-8)


@each_linkage
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_unit_does_not_matter(linkage, scale):
    x = normal(50, 3)
    expected = fit(x, linkage).distances_ * scale
    np.testing.assert_array_equal(fit(x * scale, linkage).distances_, expected)


@each_linkage
@pytest.mark.parametrize("clusters", [1, 2, 7, 90])
def test_trees_and_labels_are_scikit_learns(linkage, clusters):
    assert_same_as_scikit_learn(normal(90, 4, clusters), linkage, n_clusters=clusters)


@each_linkage
def test_a_threshold_undoes_merges_at_its_height_and_above(linkage):
    assert_same_as_scikit_learn(normal(90, 4), linkage, n_clusters=None, distance_threshold=1.2)
    assert fit([[0], [1], [5]], linkage, n_clusters=None, distance_threshold=1).n_clusters_ == 3


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine", "sqeuclidean", "minkowski"])
def test_metrics(linkage, metric):
    assert_same_as_scikit_learn(normal(70, 5), linkage, metric=metric, n_clusters=5)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
def test_given_distances_are_read_above_the_diagonal_and_left_alone(linkage):
    distances = np.random.default_rng(0).random((60, 60))
    distances.flags.writeable = False
    assert_same_as_scikit_learn(distances, linkage, metric="precomputed", n_clusters=4)
    assert_same_as_scikit_learn(normal(40, 3), linkage, metric=lambda x: squareform(pdist(x)))


def linkage_distance(a, b, linkage):
    if linkage == "ward":
        return np.linalg.norm(a.mean(0) - b.mean(0)) * np.sqrt(2 / (1 / len(a) + 1 / len(b)))
    reduce = {"single": np.min, "complete": np.max, "average": np.mean}[linkage]
    return reduce(np.linalg.norm(a[:, None] - b, axis=2))


@each_linkage
@pytest.mark.parametrize("seed", range(3))
def test_every_merge_is_of_a_nearest_pair_despite_ties(linkage, seed):
    x = np.random.default_rng(seed).integers(3, size=(24, 3)).astype(float)
    model = fit(x, linkage)
    groups = dict(enumerate(x[:, None]))
    for node, (first, second), height in zip(
        range(24, 47), model.children_, model.distances_, strict=True
    ):
        pairs = [(a, b) for a in groups for b in groups if a < b]
        least = min(linkage_distance(groups[a], groups[b], linkage) for a, b in pairs)
        parts = groups.pop(first), groups.pop(second)
        assert height == pytest.approx(least) == linkage_distance(*parts, linkage)
        groups[node] = np.vstack(parts)


@each_linkage
@pytest.mark.parametrize(("features", "levels"), [(2, 120), (12, 2)])
def test_ties_break_alike_at_any_thread_count(at_thread_counts, linkage, features, levels):
    x = np.random.default_rng(0).integers(levels, size=(2400, features))
    first, *others = at_thread_counts(lambda: fit(x, linkage))
    for other in others:
        np.testing.assert_array_equal(other.children_, first.children_)
        np.testing.assert_array_equal(other.distances_, first.distances_)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average"])
@pytest.mark.parametrize(("clusters", "full"), [(4, "auto"), (4, False), (110, "auto")])
def test_connectivity(linkage, clusters, full):
    x = normal(150, 3)
    settings = {"n_clusters": clusters, "compute_full_tree": full}
    assert_same_as_scikit_learn(x, linkage, connectivity=kneighbors_graph(x, 5), **settings)


def test_single_linkage_follows_the_graph():
    path = np.eye(4, k=1)
    model = fit([[0], [10], [1], [3]], "single", connectivity=lambda x: path)
    assert model.distances_.tolist() == [2, 9, 10]
    assert model.labels_.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_disconnected_graph_is_completed_with_a_warning(metric):
    x = normal(60, 2) + 20 * normal(3, 2, 1).repeat(20, axis=0)
    graph = kneighbors_graph(x, 6)
    x = squareform(pdist(x)) if metric == "precomputed" else x
    with pytest.warns(UserWarning, match="connected components"):
        assert_same_as_scikit_learn(x, "average", connectivity=graph, metric=metric)


def test_a_refit_drops_old_distances():
    model = fit(normal(9, 2), "ward").set_params(compute_distances=False)
    assert not hasattr(model.fit(normal(5, 2)), "distances_")


@pytest.mark.parametrize("linkage", ["complete", "average"])
def test_a_matrix_that_cannot_fit_is_refused(linkage):
    with pytest.raises(MemoryError, match=r"all 2,000,000 rows would take 15,999\.99 GB"):
        fit(np.zeros((2_000_000, 1)), linkage)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"distance_threshold": 1}, "exactly one of"),
        ({"n_clusters": None}, "exactly one of"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, "full_tree"),
        ({"n_clusters": 5}, "at least 5 rows, but n_samples=4"),
        ({"metric": "manhattan"}, "needs metric='euclidean'"),
        ({"metric": "precomputed", "linkage": "single"}, "square matrix of 4 rows"),
        ({"metric": "cosine", "linkage": "single"}, "zero row"),
        ({"connectivity": np.eye(3)}, r"must have shape \(4, 4\)"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**settings).fit(np.eye(4, 3))


@pytest.mark.parametrize("linkage", LINKAGES[:2])
def test_ties_in_tight_groups_break_alike_at_any_thread_count(linkage, at_thread_counts):
    x = np.round(normal(1500, 6)) * 2.0**-20 + np.arange(1500)[:, None] % 2
    trees = at_thread_counts(lambda: fit(x, linkage).children_)
    np.testing.assert_equal(trees[1:], trees[:1] * 3)


@pytest.mark.parametrize("linkage", LINKAGES[:2])
def test_ctrl_c_ends_a_fit(linkage, interrupt):
    model = AgglomerativeClustering(linkage=linkage)
    interrupt(model.fit, normal(200_000, 16))
    assert not hasattr(model, "labels_")
