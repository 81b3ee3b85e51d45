import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import cluster as reference

from emery.metrics import cluster

AGREEMENTS = """rand_score adjusted_rand_score fowlkes_mallows_score mutual_info_score
normalized_mutual_info_score adjusted_mutual_info_score homogeneity_score completeness_score
v_measure_score homogeneity_completeness_v_measure contingency_matrix""".split()
SEPARATIONS = ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"]


def labelings(rows, classes, clusters):
    random = np.random.default_rng(rows)
    truth, guess = random.integers(classes, size=rows), random.integers(clusters, size=rows)
    return truth, np.where(random.random(rows) < 0.5, truth % clusters, guess) - 1


def clustered(rows, features, clusters):
    random = np.random.default_rng(rows)
    labels = random.integers(clusters, size=rows)
    return random.normal(size=(clusters, features))[labels] + random.normal(
        size=(rows, features)
    ), labels


def check(name, *arguments, **options):
    ours, theirs = (getattr(module, name)(*arguments, **options) for module in (cluster, reference))
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", AGREEMENTS)
def test_agreements(name):
    for shape in [
        (1, 1, 1),
        (9, 1, 1),
        (9, 1, 3),
        (9, 3, 1),
        (12, 2, 2),
        (300, 60, 90),
        (9000, 3, 7),
    ]:
        check(name, *labelings(*shape))
    check(name, np.arange(6), np.arange(6)[::-1])
    check(name, np.arange(6), np.arange(6) // 2)
    check(name, list("aabbcc"), [7, 7, 7, 2**40, 2**40, -1])
    with pytest.raises(ValueError, match=f"{name}: labels_true has 2 labels, but .* has 3"):
        getattr(cluster, name)([0, 1], [0, 1, 1])


def test_options_of_agreements():
    labels = labelings(200, 4, 6)
    for method in ("min", "geometric", "max"):
        check("normalized_mutual_info_score", *labels, average_method=method)
        check("adjusted_mutual_info_score", *labels, average_method=method)
    check("v_measure_score", *labels, beta=3)
    check("contingency_matrix", *labels, eps=0.5)
    table = cluster.contingency_matrix(*labels, sparse=True)
    np.testing.assert_array_equal(table.toarray(), reference.contingency_matrix(*labels))
    check("mutual_info_score", None, None, contingency=table)
    check("mutual_info_score", None, None, contingency=table.toarray())


def test_millions_of_rows_do_not_overflow():
    n = 2_000_000
    halves, quarters = np.arange(n, dtype=np.int32) % 2, np.arange(n, dtype=np.int32) % 4
    expected = {
        "rand_score": 0.75,
        "adjusted_rand_score": 0.5,
        "fowlkes_mallows_score": 0.5**0.5,
        "adjusted_mutual_info_score": 2 / 3,
    }
    for name, limit in expected.items():
        assert getattr(cluster, name)(halves, quarters) == pytest.approx(limit, abs=10 / n)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(5, 1, 2), (192, 3, 4), (450, 17, 5), (500, 4, 200)])
def test_silhouettes_at_any_thread_count(at_thread_counts, shape):
    X, labels = clustered(*shape)
    first, *rest = at_thread_counts(lambda: cluster.silhouette_samples(X, labels))
    expected = reference.silhouette_samples(cdist(X, X), labels, metric="precomputed")
    np.testing.assert_allclose(first, expected, atol=1e-12)
    np.testing.assert_array_equal(rest, [first] * len(rest))


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "sqeuclidean", "cosine"])
def test_silhouette_metrics(metric):
    X, labels = clustered(200, 5, 3)
    check("silhouette_samples", X, labels, metric=metric)
    X[:2] = 0
    check("silhouette_samples", X, labels, metric=metric)


def test_silhouette_options():
    X, labels = clustered(60, 5, 3)
    check("silhouette_score", X, labels, metric="minkowski", p=3)
    check("silhouette_score", X, labels, metric=lambda a, b: abs(a - b).sum())
    check("silhouette_score", X, labels, sample_size=20, random_state=0)
    for distances in (cdist(X, X), sparse.csr_matrix(cdist(X, X))):
        check(
            "silhouette_score",
            distances,
            labels,
            metric="precomputed",
            sample_size=30,
            random_state=1,
        )
    for width in (5, 500):
        check("silhouette_score", sparse.csr_matrix(np.pad(X, [(0, 0), (0, width)])), labels)
    with pytest.raises(ValueError, match="zeros on the diagonal"):
        cluster.silhouette_score(cdist(X, X) + 1, labels, metric="precomputed")
    with pytest.raises(TypeError, match="does not take"):
        cluster.silhouette_score(X, labels, p=3)


@pytest.mark.parametrize("name", SEPARATIONS)
def test_separations(name):
    score, (X, labels) = getattr(cluster, name), clustered(300, 6, 4)
    check(name, X, labels)
    check(name, np.ones((6, 2)), [0, 0, 0, 1, 1, 2])
    far = (X + 100_000).astype(np.float32)
    expected = getattr(reference, name)(far.astype(np.float64) - 100_000, labels)
    assert score(far, labels) == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ValueError, match=f"{name}: needs at least 2 clusters"):
        score(X, np.zeros(300))
    with pytest.raises(ValueError, match=f"{name}: X has 300 rows, but there are 299 labels"):
        score(X, labels[1:])


@pytest.mark.kernels
@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-5), (np.float64, 1e-11)])
@pytest.mark.parametrize("gap", [0, 1, 1000])
def test_silhouettes_in_many_dimensions_survive_offsets_and_duplicates(gap, dtype, atol):
    random = np.random.default_rng(0)
    labels = np.arange(250) % 3
    X = (random.normal(size=(250, 70)) + 500 + gap * (labels[:, None] == 2)).astype(dtype)
    X[3::30] = X[0]
    distances = np.linalg.norm(X[:, None].astype(float) - X, axis=2)
    expected = cluster.silhouette_samples(distances, labels, metric="precomputed")
    np.testing.assert_allclose(cluster.silhouette_samples(X, labels), expected, atol=atol)
