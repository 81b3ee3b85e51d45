"""Gaussian mixtures, against scikit-learn's in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from emery.exceptions import ConvergenceWarning
from emery.mixture import GaussianMixture
from emery.model_selection import GridSearchCV

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")
every_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def blobs(rows, features, dtype=np.float64):
    """Three clusters that overlap at any dimension, with correlated columns."""
    random = np.random.default_rng(features)
    centres = random.normal(size=(3, features)) * 3 / features**0.5
    mixing = np.eye(features) + random.normal(size=(features, features)) * 0.3 / features**0.5
    noise = random.normal(size=(rows, features)) @ mixing
    return (centres[random.integers(3, size=rows)] + noise).astype(dtype)


def assert_alike(ours, theirs, tolerance):
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_":
        expected = getattr(theirs, name)
        assert_allclose(getattr(ours, name), expected, atol=tolerance * np.abs(expected).max())
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, rtol=tolerance)


@pytest.mark.kernels
@every_type
@pytest.mark.parametrize("features", [1, 3, 11, 20, 21, 45])
def test_follows_scikit_learn_from_the_same_start(kind, features):
    X = blobs(701, features, np.float32).astype(np.float64)
    start = GaussianMixture(3, covariance_type=kind, max_iter=0, random_state=0).fit(X)
    settings = {
        "covariance_type": kind,
        "weights_init": start.weights_,
        "means_init": start.means_,
        "precisions_init": start.precisions_,
        "max_iter": 4,
        "tol": 0,
    }
    theirs = mixture.GaussianMixture(3, init_params="random", **settings).fit(X)
    for dtype, tolerance in (np.float32, 1e-4), (np.float64, 1e-10):
        data = X.astype(dtype)
        ours = GaussianMixture(3, **settings).fit(data)
        assert ours.covariances_.dtype == ours.predict_proba(data).dtype == dtype
        assert_alike(ours, theirs, tolerance)
        assert_allclose(ours.score_samples(data), theirs.score_samples(X), rtol=tolerance)
        assert_allclose(ours.predict_proba(data), theirs.predict_proba(X), atol=tolerance)
        assert_allclose([ours.aic(data), ours.bic(data)], [theirs.aic(X), theirs.bic(X)], tolerance)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@every_type
def test_random_starts_and_the_best_run_are_those_of_scikit_learn(kind):
    X = blobs(300, 2)
    settings = {"covariance_type": kind, "init_params": "random", "n_init": 3, "random_state": 1}
    ours, theirs = GaussianMixture(3, **settings), mixture.GaussianMixture(3, **settings)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert_alike(ours, theirs, 1e-9)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)


@every_type
@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random_from_data"])
def test_every_start_finds_separate_clusters(kind, init):
    truth = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + 20 * truth[:, None]
    model = GaussianMixture(2, covariance_type=kind, init_params=init, n_init=5, random_state=0)
    labels = model.fit_predict(X)
    assert_array_equal(labels ^ labels[0], truth)


def test_warm_starts_continue_one_run():
    X = blobs(300, 3)
    stepped = GaussianMixture(3, max_iter=1, warm_start=True, random_state=0)
    for _ in range(3):
        with pytest.warns(ConvergenceWarning):
            stepped.fit(X)
    whole = GaussianMixture(3, max_iter=3, tol=0, random_state=0).fit(X)
    assert_array_equal(stepped.covariances_, whole.covariances_)
    with pytest.raises(ValueError, match="changed since the fit"):
        stepped.set_params(n_components=2).fit(X)


@every_type
def test_samples_have_the_fitted_moments(kind):
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(blobs(300, 3))
    X, labels = model.sample(40_000)
    assert_allclose(np.bincount(labels) / len(X), model.weights_, atol=0.01)
    for k in range(2):
        own = model.covariances_ if kind == "tied" else model.covariances_[k]
        assert_allclose(X[labels == k].mean(axis=0), model.means_[k], atol=0.05)
        assert_allclose(
            np.cov(X[labels == k].T), own if own.ndim == 2 else own * np.eye(3), atol=0.1
        )
    assert model.sample()[0].shape == (1, 3)


@every_type
@pytest.mark.parametrize("features", [3, 24])
def test_float32_far_from_the_origin_and_from_the_start(kind, features):
    X = blobs(500, features, np.float32) + np.float32(1e4)
    X[:, 0] = 14.62
    settings = {"covariance_type": kind, "max_iter": 1}
    ours = GaussianMixture(means_init=np.zeros((1, features)), **settings).fit(X)
    theirs = mixture.GaussianMixture(**settings).fit(X - X.mean(axis=0, dtype=np.float64))
    assert_allclose(ours.covariances_, theirs.covariances_, rtol=1e-4, atol=1e-6)
    assert ours.score(X) == pytest.approx(theirs.lower_bound_, abs=1e-3)


def test_dependent_float32_columns_are_fitted_in_float64():
    X = np.tile(100 * blobs(400, 2, np.float32), 2)
    ours, theirs = GaussianMixture().fit(X), mixture.GaussianMixture().fit(X.astype(np.float64))
    assert ours.means_.dtype == np.float64
    assert ours.score(X) == pytest.approx(theirs.lower_bound_, abs=1e-2)


@every_type
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_duplicates_keep_the_ridge_and_collapse_without_it(kind, dtype):
    X = np.repeat([[0.1, 700.3], [900.7, 0.3]], 50, axis=0).astype(dtype)
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    assert model.covariances_.max() == pytest.approx(1e-6)
    with pytest.raises(ValueError, match=r"GaussianMixture: .* collapsed.*reg_covar"):
        model.set_params(reg_covar=0).fit(X)


@every_type
def test_tight_float32_clusters_far_apart(kind):
    X = blobs(400, 3, np.float32) / 100
    X[200:] += np.float32(3e4)
    model = GaussianMixture(2, covariance_type=kind, random_state=0)
    expected = model.fit(X.astype(np.float64)).score(X)
    assert model.fit(X).score(X) == pytest.approx(expected, abs=0.02)


def test_distant_rows_get_an_answer_or_an_error():
    model = GaussianMixture(2, random_state=0).fit(np.float32([[0], [1], [20], [30]]))
    far, wide = np.float32([[1e30]]), model.covariances_.argmax()
    assert model.predict(far) == wide
    assert model.predict_proba(far)[0, wide] == 1
    with pytest.raises(ValueError, match="overflow"):
        model.predict([[1e200]])


@every_type
@pytest.mark.parametrize("features", [2, 30])
def test_threads_change_no_bits(kind, features, at_thread_counts):
    X = blobs(6000, features, np.float32)
    model = GaussianMixture(3, covariance_type=kind, max_iter=2, random_state=0)
    first, *others = at_thread_counts(lambda: model.fit(X).predict_proba(X))
    for other in others:
        assert_array_equal(other, first)


def test_rows_beyond_one_run_of_weights_count():
    X, count = blobs(4500, 21), 260
    settings = {
        "covariance_type": "tied",
        "init_params": "random",
        "max_iter": 0,
        "random_state": 0,
    }
    ours = GaussianMixture(count, **settings).fit(X)
    assert_alike(ours, mixture.GaussianMixture(count, **settings).fit(X), 1e-10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 11}, "at least 11 rows"),
        ({"weights_init": [0.5]}, "sum to 1"),
        ({"means_init": [[0]]}, r"means_init must have shape \(1, 2\)"),
        ({"means_init": [[0, np.nan]]}, "means_init must be finite"),
        ({"precisions_init": [[[1, 2], [2, 1]]]}, "positive definite"),
        ({"precisions_init": [[[1, 0.5], [0, 1]]]}, "symmetric"),
        ({"precisions_init": [0], "covariance_type": "spherical"}, "positive definite"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**settings).fit(blobs(10, 2))


@pytest.mark.parametrize("features", [3, 60])
def test_ctrl_c_ends_a_fit(features, interrupt):
    X, model = blobs(20_000, features), GaussianMixture(2, random_state=0)
    before = model.fit(X[:500]).score(X)
    interrupt(model.set_params(n_components=30, tol=0, max_iter=10**9).fit, X)
    assert model.set_params(n_components=2).score(X) == before


@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_float32_whose_squares_leave_its_range(scale):
    X, model = blobs(200, 3, np.float32), GaussianMixture(3, reg_covar=0, random_state=0)
    expected = model.fit(X.astype(float)).means_ * scale
    assert_allclose(model.fit(X * np.float32(scale)).means_, expected)


def test_a_search_by_bic_needs_no_labels():
    X = blobs(300, 2) + 30 * (np.arange(300) % 2)[:, None]
    model, grid = GaussianMixture(random_state=0), {"n_components": [1, 2]}
    search = GridSearchCV(model, grid, scoring=lambda model, X: -model.bic(X)).fit(X)
    assert search.best_params_ == {"n_components": 2}
    assert search.score(X) == -search.best_estimator_.bic(X)
