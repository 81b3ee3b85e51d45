import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import decomposition as reference

from emery._design import as_design
from emery.decomposition import PCA, KernelPCA, TruncatedSVD
from emery.exceptions import NotFittedError


def decaying(rows, features, rate=0.8, seed=0):
    random, rank = np.random.default_rng(seed), min(rows, features, 60)
    axes = np.linalg.qr(random.normal(size=(features, rank)))[0].T
    return random.normal(size=(rows, rank)) * rate ** np.arange(rank) @ axes + 1


def singular_values(X):
    return np.linalg.svd(X - X.mean(axis=0, dtype=float), compute_uv=False)


def assert_same_fit(ours, theirs, atol=1e-8):
    for name, value in vars(theirs).items():
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), value, rtol=atol, atol=atol, err_msg=name)


def assert_orthonormal(axes, atol=1e-9):
    assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=atol)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (1000, 5), (250, 601)])
def test_projections(shape):
    random = np.random.default_rng(0)
    X = random.normal(size=shape) * (random.random(shape) < 0.3)
    centre, sparse = random.normal(size=shape[1]), as_design(scipy.sparse.csr_array(X))
    for width in (1, 4, 13, 32, 71):
        right, left = random.normal(size=(shape[1], width)), random.normal(size=(shape[0], width))
        assert_allclose(sparse.project(right), X @ right, atol=1e-11)
        for dtype, atol in [(np.float32, 1e-3), (np.float64, 1e-11)]:
            design = as_design(X.astype(dtype))
            assert_allclose(design.project(right, centre), (X - centre) @ right, atol=atol)
            assert_allclose(design.project(left, centre, True), (X - centre).T @ left, atol=atol)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("count", [3, 0.9, None, "mle"])
def test_pca_agrees_with_scikit_learn(count, whiten):
    X = decaying(90, 12, 0.5) + 0.05 * np.random.default_rng(1).normal(size=(90, 12))
    ours, theirs = (kind(count, whiten=whiten).fit(X) for kind in (PCA, reference.PCA))
    assert_same_fit(ours, theirs)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    theirs.set_params(whiten=False)  # Otherwise its model is not one of X.
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-10)
    assert_allclose(ours.get_precision(), theirs.get_precision(), rtol=1e-6)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-6)


def test_whitening_leaves_the_model_alone():
    X = 7 * decaying(90, 5)
    assert_allclose(PCA(whiten=True).fit(X).get_covariance(), np.cov(X.T))
    assert PCA(2, whiten=True).fit(X).score(X) == PCA(2).fit(X).score(X)


def test_likelihood_of_float32_whose_variances_underflow():
    X, scale = decaying(90, 5).astype(np.float32), np.float32(2.0**-90)
    expected = PCA(2).fit(X).score(X) - 5 * np.log(scale)
    assert_allclose(PCA(2).fit(X * scale).score(X * scale), expected, rtol=1e-6)


@pytest.mark.parametrize("value", [None, -1, np.nan, "1"])
@pytest.mark.parametrize(
    ("kind", "field"), [(PCA, "n_samples_"), (PCA, "noise_variance_"), (KernelPCA, "gamma_")]
)
def test_damaged_numbers_are_refused(kind, field, value):
    model = kind(2).fit(decaying(20, 4))
    setattr(model, field, value)
    with pytest.raises(ValueError, match=field):
        model._check_loaded()


def test_a_failed_kernel_fit_leaves_no_mixture_of_two_models():
    X = decaying(20, 4)
    model = KernelPCA(fit_inverse_transform=True).fit(X)
    with pytest.raises(ValueError, match="KernelPCA: fit_inverse_transform needs a component"):
        model.fit(np.ones_like(X))
    with pytest.raises(NotFittedError):
        model.transform(X)


@pytest.mark.parametrize("solver", ["full", "covariance_eigh", "arpack", "randomized"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("shape", [(400, 300), (300, 400)])
def test_every_solver_finds_the_same_components(solver, form, shape):
    X = decaying(*shape)
    ours = PCA(4, svd_solver=solver, iterated_power=2, n_oversamples=12, random_state=0)
    theirs = reference.PCA(4, svd_solver="full").fit(X)
    atol = 1e-4 if solver == "randomized" or form is np.float32 else 1e-9
    assert_allclose(ours.fit_transform(form(X)), theirs.transform(X), atol=atol)
    assert_same_fit(ours, theirs, atol)


@pytest.mark.parametrize("shape", [(3000, 6), (20, 300)])
def test_float32_far_from_the_origin(shape):
    X = (decaying(*shape, 0.95) + 1e5).astype(np.float32)
    assert_allclose(PCA(5).fit(X).singular_values_, singular_values(X)[:5], rtol=1e-5)
    assert_allclose(KernelPCA(5).fit(X).eigenvalues_, singular_values(X)[:5] ** 2, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(200, 8), (8, 30)])
def test_constant_and_repeated_columns(dtype, shape):
    X = decaying(*shape).astype(dtype)
    X[:, 1], X[:, 2] = 14.62, X[:, 3]
    X[1] = X[0]
    fitted = PCA().fit(X)
    assert_allclose(fitted.singular_values_, singular_values(X), atol=1e-5)
    assert_orthonormal(fitted.components_, 1e-5)
    assert_allclose(fitted.inverse_transform(fitted.transform(X)), X, atol=1e-4)
    flat = PCA(2, whiten=True).fit(np.full(shape, 14.62, dtype))
    assert not flat.explained_variance_ratio_.any()
    assert_orthonormal(flat.components_, 1e-6)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-4), (np.float64, 1e-8)])
@pytest.mark.parametrize("features", [6, 60])
def test_small_components_among_features_of_any_scale(dtype, rtol, features):
    base = np.random.default_rng(0).normal(size=(40, 6))
    scales = 10.0 ** np.array([-5, 10, -15, 0, 5, -10])
    X = np.pad(base * scales, [(0, 0), (0, features - 6)]).astype(dtype)
    # With such gaps, each value is what its column adds to the larger ones.
    order = np.argsort(-scales)
    expected = np.abs(np.linalg.qr((base - base.mean(axis=0))[:, order])[1].diagonal())
    expected *= scales[order]
    fitted = PCA(5).fit(X)
    assert_allclose(fitted.singular_values_, expected[:5], rtol=rtol)
    assert_allclose(fitted.transform(X).std(axis=0, dtype=float) * 40**0.5, expected[:5], rtol=rtol)
    assert_allclose(fitted.noise_variance_ * 39 * (min(X.shape) - 5), expected[5] ** 2, rtol=rtol)


@pytest.mark.parametrize(("dtype", "rate"), [(np.float32, 0.3), (np.float64, 0.1)])
@pytest.mark.parametrize("shape", [(500, 10), (11, 500)])
def test_small_components_of_nearly_dependent_features(dtype, rate, shape):
    X = decaying(*shape, rate).astype(dtype)
    fitted = PCA(10).fit(X)
    assert_allclose(fitted.singular_values_, singular_values(X)[:10], rtol=1e-4)
    assert_orthonormal(fitted.components_, 1e-4)


def test_an_eigenvalue_that_repeats_more_often_than_a_block_has_rows():
    values = np.r_[np.full(20, 2.0), np.linspace(1, 0.1, 480)]
    fitted = TruncatedSVD(22, algorithm="arpack").fit(scipy.sparse.diags_array(values))
    assert_allclose(fitted.singular_values_, values[:22])
    assert_orthonormal(fitted.components_)


@pytest.mark.parametrize("shape", [(100_000, 100), (100, 100_000)])
def test_a_memory_map_is_not_copied(tmp_path, shape):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random(shape, np.float32))
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    PCA(2).fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_the_thread_count_changes_no_bits(at_thread_counts):
    X = decaying(700, 600).astype(np.float32)
    sparse = scipy.sparse.random_array((900, 700), density=0.05, rng=0)

    def fit_all():
        models = PCA(5), PCA(2, svd_solver="randomized", random_state=0), KernelPCA(3)
        scores = [model.fit_transform(X) for model in models]
        return [*scores, TruncatedSVD(5, random_state=0).fit_transform(sparse)]

    first, *others = at_thread_counts(fit_all)
    np.testing.assert_equal(others, [first] * len(others))


@pytest.mark.parametrize("shape", [(600, 400), (400, 600), (30, 8)])
def test_truncated_svd_agrees_with_scikit_learn(shape):
    X = scipy.sparse.random_array(shape, density=0.2, rng=0, format="csr")
    ours, theirs = (
        kind(5, algorithm="arpack", random_state=0).fit(X)
        for kind in (TruncatedSVD, reference.TruncatedSVD)
    )
    assert_same_fit(ours, theirs)
    scores = ours.transform(X)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)
    ours, theirs = (k(5, random_state=0).fit(X) for k in (TruncatedSVD, reference.TruncatedSVD))
    assert ours.singular_values_.sum() > 0.995 * theirs.singular_values_.sum()
    assert_orthonormal(ours.components_)


@pytest.mark.parametrize("algorithm", ["arpack", "randomized"])
@pytest.mark.parametrize("shape", [(3000, 2500), (2500, 3000)])
def test_more_components_than_a_large_sparse_matrix_has(algorithm, shape):
    X = scipy.sparse.csr_array(([3.0, 2.0], ([0, 5], [1, 7])), shape)
    fitted = TruncatedSVD(4, algorithm=algorithm, random_state=0).fit(X)
    assert_allclose(fitted.singular_values_, [3, 2, 0, 0], atol=1e-7)
    assert_orthonormal(fitted.components_)


@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize(
    "settings",
    [
        *({"kernel": name} for name in ("linear", "poly", "rbf", "cosine")),
        {"kernel": "sigmoid", "gamma": 0.01},
        {"kernel": "poly", "degree": 2.5, "coef0": 9, "gamma": 0.02},
    ],
)
def test_kernel_pca_agrees_with_scikit_learn(rows, settings):
    X, new = decaying(rows, 6), decaying(9, 6, seed=1)
    ours, theirs = (
        kind(4, fit_inverse_transform=True, **settings).fit(X)
        for kind in (KernelPCA, reference.KernelPCA)
    )
    assert_same_fit(ours, theirs, 1e-7)
    scores = theirs.transform(new)
    assert_allclose(ours.transform(new), scores, atol=1e-8)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)


def test_kernels_given_as_values_or_as_a_function():
    X = decaying(20, 3)
    expected = KernelPCA().fit_transform(X)
    assert expected.shape == (20, 3)
    assert_allclose(KernelPCA(kernel="precomputed").fit(X @ X.T).transform(X @ X.T), expected)
    assert_allclose(KernelPCA(kernel=np.dot).fit_transform(X), expected)
    assert_allclose(KernelPCA().fit_transform(scipy.sparse.csr_array(X)), expected)


def test_impossible_requests_are_refused():
    with pytest.raises(MemoryError, match=r"KernelPCA: .*3,000,000 rows"):
        KernelPCA(2).fit(np.zeros((3_000_000, 1), np.float32))
    with pytest.raises(ValueError, match="negative eigenvalues"):
        KernelPCA(kernel="precomputed").fit(np.diag([1.0, -1, 2, -3]))
    with pytest.raises(ValueError, match="n_samples=3 and n_features=5, but is 4"):
        PCA(4).fit(decaying(3, 5))
    with pytest.raises(ValueError, match="'mle' needs"):
        PCA("mle").fit(decaying(3, 5))
