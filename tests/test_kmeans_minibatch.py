import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from emery.cluster import MiniBatchKMeans
from tests.helpers import round_trip
from tests.test_kmeans import make_data

X, START = make_data(900, 7, 12)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))


def test_has_the_parameters_of_scikit_learn():
    assert MiniBatchKMeans().get_params() == sklearn.cluster.MiniBatchKMeans().get_params()


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"batch_size": 5000},
        {"batch_size": 8},
        {"init": "random"},
        {"init": START},
        {"n_init": 3, "init_size": 40},
        {"reassignment_ratio": 0.6},
        {"reassignment_ratio": 0},
        {"max_no_improvement": None, "max_iter": 3},
        {"max_no_improvement": 0},
        {"max_no_improvement": None, "tol": 0.02},
        {"compute_labels": False},
    ],
    ids=lambda params: ",".join(params),
)
def test_matches_scikit_learn(params, weights):
    params = {"n_clusters": 12, "batch_size": 64, "random_state": 2} | params
    ours = MiniBatchKMeans(**params).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.MiniBatchKMeans(**params).fit(X, sample_weight=weights)
    assert (ours.n_steps_, ours.n_iter_) == (theirs.n_steps_, theirs.n_iter_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert_array_equal(getattr(ours, "labels_", []), getattr(theirs, "labels_", []))
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-11)


def test_partial_fit_matches_scikit_learn():
    params = {"batch_size": 20, "reassignment_ratio": 0, "random_state": 0}
    ours, theirs = MiniBatchKMeans(**params), sklearn.cluster.MiniBatchKMeans(**params)
    for rows in np.split(np.arange(len(X)), [200, 201, 500]):
        for model in (ours, theirs):
            model.partial_fit(X[rows], sample_weight=WEIGHTS[rows])
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
        assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_steps_ == 4


def test_a_starved_centre_moves_to_a_row_that_has_weight():
    start = np.array([[0.0], [1e6]])
    weights = np.isin(np.arange(100), [3, 5])
    model = MiniBatchKMeans(2, init=start).partial_fit(np.arange(100.0)[:, None], None, weights)
    assert model.cluster_centers_.tolist() in ([[4], [3]], [[4], [5]])
    assert start.tolist() == [[0], [1e6]]


def test_rows_without_weight_never_become_centres():
    data = np.arange(5000.0)[:, None]
    model = MiniBatchKMeans(2, init_size=30, random_state=0)
    model.fit(data, sample_weight=np.isin(data[:, 0], [7, 4000]))
    assert_allclose(np.sort(model.cluster_centers_[:, 0]), [7, 4000])


def test_a_saved_model_resumes_exactly():
    model = MiniBatchKMeans(reassignment_ratio=0.7).partial_fit(X[:300])
    restored = round_trip(model)
    for batch in np.split(X[300:].astype(np.float32), 3):
        np.testing.assert_equal(vars(restored.partial_fit(batch)), vars(model.partial_fit(batch)))


def test_labels_are_optional():
    model = MiniBatchKMeans(random_state=0).fit(X)
    labels = model.labels_
    assert_array_equal(model.set_params(compute_labels=False).fit_predict(X), labels)
    assert not hasattr(round_trip(model), "labels_")


def test_float32_far_from_the_origin():
    far = (X + 1e4).astype(np.float32)
    near, moved = (MiniBatchKMeans(random_state=0).fit(data) for data in (far - 1e4, far))
    assert moved.cluster_centers_.dtype == np.float32
    assert moved.inertia_ == pytest.approx(near.inertia_, rel=0.01)


def test_duplicates_and_constant_columns():
    data = np.repeat(np.float32([[0.1, 7], [5, 7], [-2.2, 7]]), 50, axis=0)
    assert MiniBatchKMeans(5, random_state=0).fit(data).inertia_ == 0


def test_squares_beyond_the_dtype_are_an_error():
    with pytest.raises(ValueError, match="must fit in float32, but they overflow"):
        MiniBatchKMeans(random_state=0).fit(np.float32(X * 1e25))


def test_too_small_a_sample_is_enlarged():
    with pytest.warns(RuntimeWarning, match="init_size=2 is below n_clusters=8; using 24"):
        MiniBatchKMeans(init_size=2).fit(X)


def test_same_bits_at_any_thread_count(at_thread_counts):
    data, _ = make_data(3000, 90, 0, np.float32)
    fits = at_thread_counts(lambda: vars(MiniBatchKMeans(20, max_iter=2, random_state=0).fit(data)))
    np.testing.assert_equal(fits[1:], fits[:1] * 3)


def test_ctrl_c_ends_a_fit(interrupt):
    model = MiniBatchKMeans(max_iter=10**9, max_no_improvement=None)
    interrupt(model.fit, X)
    assert not hasattr(model, "cluster_centers_")


@pytest.mark.parametrize(
    ("field", "value"), [("_masses", np.ones(3)), ("_masses", -np.ones(8)), ("_seed", "1")]
)
def test_damaged_fields_are_refused(field, value):
    model = MiniBatchKMeans().partial_fit(X)
    setattr(model, field, value)
    with pytest.raises(ValueError, match=f"MiniBatchKMeans: {field}"):
        model._check_loaded()
