import tracemalloc

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import emery
from emery.cluster import KMeans, MiniBatchKMeans, kmeans_plusplus
from emery.exceptions import ConvergenceWarning

pytestmark = pytest.mark.kernels

both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])

# Rows, features and clusters: either kind of bound or none, and every remainder of a register tile.
SHAPES = [
    (150, 4, 3),
    (17, 1, 2),
    (1003, 2, 9),
    (517, 3, 5),
    (3000, 2, 61),
    (2500, 17, 22),
    (500, 395, 11),
    (700, 163, 36),
    (65, 300, 1),
]
all_shapes = pytest.mark.parametrize("shape", SHAPES, ids=str)


def make_data(rows, features, clusters, dtype=np.float64):
    """Overlapping blobs near a plane, which take many iterations, and rows to start from."""
    random = np.random.default_rng(rows)
    plane = random.normal(size=(rows, 2)) + 2 * random.integers(4, size=(rows, 2))
    X = plane @ random.normal(size=(2, features)) + 0.3 * random.normal(size=(rows, features))
    X = X.astype(dtype)
    return X, X[:clusters]


def squared_distances(X, centres):
    return np.stack([((X.astype(float) - centre) ** 2).sum(axis=1) for centre in centres], axis=1)


def plain_lloyd(X, centres, iterations, weights=None):
    """Lloyd's iterations in float64, with the centres rounded to the data's dtype at each step."""
    weights = np.ones(len(X)) if weights is None else weights
    for _ in range(iterations):
        labels = squared_distances(X, centres).argmin(axis=1)
        members = (labels == np.arange(len(centres))[:, None]) * weights
        centres = (members @ X / members.sum(axis=1, keepdims=True)).astype(X.dtype)
    squares = squared_distances(X, centres)
    return centres, squares.argmin(axis=1), weights @ squares.min(axis=1)


def fit_from(start, X, weights=None, **params):
    return KMeans(len(start), init=start, **params).fit(X, sample_weight=weights)


def assert_is_plain_lloyd(X, start, weights=None, iterations=8):
    model = fit_from(start, X, weights, max_iter=iterations, tol=0)
    centres, labels, inertia = plain_lloyd(X, start, iterations, weights)
    rounding = 32 * np.finfo(X.dtype).eps
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, rtol=rounding, atol=rounding * X.std())
    assert model.inertia_ == pytest.approx(inertia, rel=float(rounding) ** 0.5)
    assert model.cluster_centers_.dtype == X.dtype


@all_shapes
@both_dtypes
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_plain_lloyd(shape, dtype, weighted):
    X, start = make_data(*shape, dtype)
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 7], len(X))
    weights[: len(start)] = 1
    assert_is_plain_lloyd(X, start, weights if weighted else None)


@all_shapes
@pytest.mark.parametrize("init", ["k-means++", "random", "array"])
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_scikit_learn(shape, init, weighted):
    X, start = make_data(*shape)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X)) if weighted else None
    if init == "k-means++" and shape[1] >= 128:
        X = X[:, :127]  # With longer rows, the seeding's random stream is our own.
    params = {"init": start if init == "array" else init, "n_init": 1, "random_state": 3}
    ours = KMeans(len(start), tol=1e-3, **params).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(len(start), tol=1e-3, **params).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.score(X + 1, sample_weight=weights) == pytest.approx(
        theirs.score(X + 1, sample_weight=weights), rel=1e-12
    )


def test_seeds_drawn_ahead_have_the_distribution_of_plain_seeding():
    """Long rows draw several rounds of candidates at once; the same rows without padding do not."""
    short = np.random.default_rng(0).normal(size=(14, 2)) ** 3
    clusters, runs = 11, 3000
    draws = np.random.default_rng(1).random((runs, clusters))
    shares = []
    for X in (short, np.pad(short, [(0, 0), (0, 510)])):
        chosen = np.array([emery._core.kmeans_seed(X, None, 1, row) for row in draws])
        assert all(len(set(rows)) == clusters for rows in chosen)
        shares.append((chosen[..., None] == np.arange(len(X))).mean(axis=0))
    assert (shares[0] != shares[1]).any()
    spread = np.sqrt((shares[0] + shares[1]) / runs)
    assert (np.abs(shares[0] - shares[1]) <= 4 * spread).all()


@pytest.mark.parametrize("trials", [None, 1, 5])
def test_kmeans_plusplus_matches_scikit_learn(trials):
    X, _ = make_data(400, 6, 0)
    params = {"sample_weight": np.arange(400) % 3, "random_state": 1, "n_local_trials": trials}
    np.testing.assert_equal(
        kmeans_plusplus(X, 9, **params), sklearn.cluster.kmeans_plusplus(X, 9, **params)
    )


@pytest.mark.parametrize(
    "params", [{"n_clusters": 3}, {"n_local_trials": 0}, {"x_squared_norms": [1]}]
)
def test_kmeans_plusplus_refuses_bad_arguments(params):
    with pytest.raises(ValueError, match=f"kmeans_plusplus: {next(iter(params))}"):
        kmeans_plusplus([[0], [1]], **{"n_clusters": 2} | params)


@pytest.mark.parametrize("shape", [(3000, 2, 30), (1500, 20, 16), (600, 300, 16)], ids=str)
def test_pruning_is_exact_on_noise(shape):
    X = np.random.default_rng(0).random(shape[:2], np.float32)
    assert_is_plain_lloyd(X, X[: shape[2]], iterations=15)


def test_has_the_parameters_of_scikit_learn():
    assert KMeans().get_params() == sklearn.cluster.KMeans().get_params()


@pytest.mark.filterwarnings("ignore:.*distinct clusters")
@pytest.mark.parametrize("seed", range(40))
def test_bounds_never_change_a_label(seed):
    """On a coarse grid, where exact and near ties abound, and at any scale and offset."""
    random = np.random.default_rng(seed)
    rows, features = random.integers(50, 1500), random.choice([1, 2, 3, 4, 9, 77, 256, 451])
    grid = random.integers(4, size=(rows, 3)) @ random.integers(3, size=(3, features))
    X = (grid + random.choice([0, 1e4])) * 10.0 ** random.integers(-8, 8)
    X = X.astype(random.choice([np.float32, np.float64]))
    model = KMeans(random.integers(1, 40), init="random", n_init=1, random_state=seed, tol=0)
    for iterations in (1, 2, 3, 30):
        model.set_params(max_iter=iterations).fit(X)
        assert_array_equal(model.labels_, model.predict(X))
        distances = model.transform(X)
        assert_array_equal(distances[np.arange(rows), model.labels_], distances.min(axis=1))


@all_shapes
@both_dtypes
def test_transform_gives_distances(shape, dtype):
    X, start = make_data(*shape, dtype)
    model = fit_from(start, X, max_iter=1)
    expected = np.sqrt(squared_distances(X, model.cluster_centers_))
    assert_allclose(model.transform(X), expected, rtol=16 * np.finfo(dtype).eps)
    assert_allclose(model.transform(X.tolist()), expected, rtol=1e-14)


@both_dtypes
def test_ties_go_to_the_first_centre(dtype):
    corners = np.concatenate([np.eye(9), -np.eye(9)]).astype(dtype) + 3
    model = fit_from(corners, corners)
    between = (corners[:8] + corners[10:]) / 2
    assert model.predict(between).tolist() == list(range(8))
    assert model.predict(np.full((1, 9), 3, dtype)).tolist() == [0]


def test_distance_far_from_the_origin():
    model = KMeans(1).fit(np.float32([[10000]]))
    assert model.transform(np.float32([[10001]])).item() == 1
    assert model.score(np.float32([[10001]])) == -1


@pytest.mark.parametrize("features", [3, 462])
@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 1e4), (np.float64, 1e9)])
@pytest.mark.parametrize("sides", [[1], [1, -1]], ids=["one place", "far apart"])
def test_clusters_far_from_the_origin(features, dtype, far, sides):
    X, _ = make_data(600, features, 0)
    X = (X + far * np.resize(sides, (len(X), 1))).astype(dtype)
    assert_is_plain_lloyd(X, X[:8])


def test_seeding_finds_tight_clusters_far_apart():
    places = np.float32([[-1e4], [-1e4 + 1], [1e4], [1e4 + 1]])
    model = KMeans(4, random_state=0).fit(np.repeat(places, 50, axis=0))
    assert_array_equal(np.sort(model.cluster_centers_, axis=0), places)
    assert model.n_iter_ == 1


@both_dtypes
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_the_unit_does_not_matter(dtype, scale):
    X, _ = make_data(500, 5, 0, dtype)
    plain, scaled = (KMeans(random_state=0).fit(data) for data in (X, X * scale))
    assert_array_equal(scaled.cluster_centers_, plain.cluster_centers_ * scale)


@pytest.mark.parametrize(("scale", "fault"), [(1e-25, "underflow"), (1e25, "overflow")])
@pytest.mark.parametrize("features", [2, 460])
def test_squares_beyond_the_dtype_are_an_error(scale, fault, features):
    X, _ = make_data(300, features, 0, np.float32)
    with pytest.raises(ValueError, match=f"must fit in float32, but they {fault}"):
        KMeans(random_state=0).fit(X * scale)


def test_sums_over_millions_of_float32_rows():
    X = np.tile(np.float32([[0.1], [0.3], [1000.1], [1000.3]]), (1_000_000, 1))
    model = fit_from([[0], [999]], X)
    assert_allclose(model.cluster_centers_, [[0.2], [1000.2]], rtol=1e-7)
    assert model.inertia_ == pytest.approx(1e6 * plain_lloyd(X[:4], X[1:3], 1)[2], rel=1e-6)


def test_an_outlier_that_leaves_a_cluster_leaves_no_trace():
    model = fit_from([[0], [-5]], [[0.1], [0.2], [0.6], [1e20]])
    assert_allclose(model.cluster_centers_, [[0.3], [1e20]], rtol=1e-15)


@both_dtypes
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_fewer_distinct_rows_than_clusters(dtype, init):
    X = np.repeat(np.array([[0.1, 0.7], [1 / 3, 5], [-2.2, 1e3]], dtype), 7, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 3 distinct clusters"):
        model = KMeans(5, init=init, tol=0, random_state=0).fit(X)
    assert np.isfinite(model.cluster_centers_).all()
    assert model.inertia_ == 0
    assert model.n_iter_ < 10


@pytest.mark.parametrize("features", [2, 560])
@pytest.mark.parametrize("far", [1e3, 1e30])
def test_an_empty_cluster_takes_the_farthest_row(features, far):
    X, start = make_data(400, features, 4, np.float32)
    farthest = squared_distances(X, start).min(axis=1).argmax()
    start = np.vstack([start, np.full(features, far)])
    assert_array_equal(fit_from(start, X, max_iter=1).cluster_centers_[4], X[farthest])
    model = fit_from(start, X, tol=0)
    assert_array_equal(model.labels_, plain_lloyd(X, model.cluster_centers_, 1)[1])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_without_weight_never_become_centres(init):
    X = np.arange(3000.0)[:, None]
    weights = np.isin(X[:, 0], [1500, 1501, 2500])
    model = KMeans(4, init=init, random_state=0)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, sample_weight=weights)
    assert set(model.cluster_centers_[:, 0]) == {1500, 1501, 2500}


def test_keeps_the_best_of_several_runs(capsys):
    X, _ = make_data(300, 2, 0)
    starts = []

    def draw(data, count, random_state):
        starts.append(data[random_state.permutation(len(data))[:count]])
        return starts[-1]

    model = KMeans(init=draw, random_state=0, verbose=1).fit(X)
    inertias = {fit_from(start, X).inertia_ for start in starts}
    assert len(starts) == capsys.readouterr().out.count("inertia") == 10
    assert model.inertia_ == min(inertias) < max(inertias)
    with pytest.warns(RuntimeWarning, match="makes one run"):
        fit_from(starts[0], X, n_init=3)


@both_dtypes
@pytest.mark.parametrize("shape", [(150, 4, 3), (20_000, 5, 30), (3000, 260, 20)], ids=str)
def test_same_bits_at_any_thread_count(shape, dtype, at_thread_counts):
    X, _ = make_data(*shape, dtype)
    weights = np.random.default_rng(0).uniform(size=len(X))

    def fit():
        model = KMeans(shape[2], max_iter=6, random_state=0).fit(X, sample_weight=weights)
        return vars(model), model.transform(X), model.score(X)

    fits = at_thread_counts(fit)
    np.testing.assert_equal(fits[1:], fits[:1] * 3)


@pytest.mark.parametrize(
    "model",
    [KMeans(random_state=0), MiniBatchKMeans(batch_size=50, tol=1e-3, random_state=0)],
    ids=str,
)
def test_reads_a_read_only_map_in_place(tmp_path, model):
    X, _ = make_data(5000, 100, 0, np.float32)
    np.save(tmp_path / "X.npy", X)
    expected = model.fit_predict(X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    labels = model.fit(mapped).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, expected)
    assert peak < X.nbytes / 10


@pytest.mark.parametrize("init", ["k-means++", lambda X, count, random_state: X[:count]])
def test_ctrl_c_ends_a_fit(init, interrupt):
    X = np.random.default_rng(0).normal(size=(200_000, 16))
    model = KMeans(100_000, init=init)  # Minutes of work.
    interrupt(model.fit, X)
    assert not hasattr(model, "n_features_in_")
    assert KMeans(1).fit([[1], [3]]).inertia_ == 2


@pytest.mark.parametrize(
    ("params", "weights", "message"),
    [
        ({"n_clusters": 0}, None, "n_clusters must be an integer from 1 up, but is 0"),
        ({"n_clusters": 4}, None, "n_samples=3"),
        ({"tol": np.nan}, None, "tol must be a finite number"),
        ({"init": "kmeans"}, None, r"init must be 'k-means\+\+' or 'random' or an array"),
        ({"init": [[0, 0], [1, 1]]}, None, r"\(2, 1\), but has shape \(2, 2\)"),
        ({"init": lambda *_, **__: [[0], [np.nan]]}, None, "init must be finite"),
        ({}, [1, 1], r"sample_weight must have shape \(3,\)"),
        ({}, [1, -1, 1], "sample_weight must not be negative"),
        ({}, [1, np.nan, 1], "sample_weight must be finite"),
    ],
)
def test_bad_arguments(params, weights, message):
    with pytest.raises(ValueError, match=f"KMeans: .*{message}"):
        KMeans(**{"n_clusters": 2} | params).fit([[0], [1], [2]], sample_weight=weights)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("cluster_centers_", np.zeros((2, 3))),
        ("cluster_centers_", np.zeros((0, 1))),
        ("cluster_centers_", np.zeros((2, 1), int)),
        ("cluster_centers_", np.full((2, 1), np.nan)),
        ("cluster_centers_", [[0.0], [1.0]]),
        ("labels_", np.zeros(3)),
        ("n_features_in_", "1"),
        ("feature_names_in_", np.array(["a", "b"], object)),
    ],
)
def test_damaged_fields_are_refused(field, value):
    model = KMeans(2).fit([[0], [1], [2]])
    setattr(model, field, value)
    with pytest.raises(ValueError, match=f"KMeans: {field}"):
        model._check_loaded()
