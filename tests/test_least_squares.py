"""LinearRegression, Ridge, Lasso and ElasticNet."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model as theirs
from numpy.testing import assert_allclose

from emery._design import as_design, centred_gram, column_moments
from emery.exceptions import ConvergenceWarning
from emery.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from tests.helpers import round_trip


def problem(rows, features, outputs=(), seed=0):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(rows, features)) + 1) * (random.random((rows, features)) < 0.6)
    y = X @ random.normal(size=(features, *outputs)) + random.normal(size=(rows, *outputs)) + 3
    return X, y, random.integers(4, size=rows) / 2


def assert_same_model(ours, reference, tolerance):
    assert np.shape(ours.coef_) == np.shape(reference.coef_)
    assert_allclose(ours.coef_, reference.coef_, atol=tolerance, rtol=0)
    assert_allclose(ours.intercept_, reference.intercept_, atol=10 * tolerance, rtol=0)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (193, 17), (400, 64), (3000, 70), (40, 200)])
def test_the_gram_matrix(shape, dtype):
    random = np.random.default_rng(0)
    X, weights = (random.normal(size=shape) + 100).astype(dtype), random.random(shape[0])
    centred = X.astype(float) - 100
    gram = as_design(X).gram(np.full(shape[1], 100.0), weights)
    assert_allclose(gram, centred.T * weights @ centred, atol=8 * np.finfo(dtype).eps * shape[0])


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 1), (7, 3), (193, 17), (3001, 70)])
def test_one_pass_gives_means_variances_and_covariances(shape, dtype):
    random = np.random.default_rng(0)
    X, weights = (random.normal(size=shape) + 100).astype(dtype), random.random(shape[0])
    y = random.normal(size=shape[0]) + 3
    (means,), (variances,), (covariances,) = column_moments(X, weights, targets=y)
    expected = np.cov(np.column_stack([X, y]).T, aweights=weights, bias=True)
    assert_allclose(means, np.average(X, 0, weights), 1e-13)
    assert_allclose(
        [variances, covariances], [expected.diagonal()[:-1], expected[-1, :-1]], 0, 1e-12
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
@pytest.mark.parametrize("shape", [(80, 7), (12, 30)])
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (LinearRegression, {}),
        (Ridge, {"alpha": 2.0}),
        (Lasso, {"alpha": 0.1, "max_iter": 100_000}),
        (ElasticNet, {"alpha": 0.1, "positive": True, "selection": "random", "random_state": 0}),
    ],
)
def test_agrees_with_scikit_learn(kind, settings, form, shape, outputs, fit_intercept):
    X, y, weights = problem(*shape, outputs)
    settings = {**settings, "fit_intercept": fit_intercept, "tol": 1e-12}
    ours = kind(**settings).fit(form(X), y, weights)
    reference = getattr(theirs, kind.__name__)(**settings).fit(X, y, weights)
    assert_same_model(ours, reference, 1e-7)
    assert_allclose(ours.predict(form(X)), reference.predict(X), atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 7), (12, 30)])
def test_rank_and_singular_values(shape):
    X, y, _ = problem(*shape)
    ours, reference = LinearRegression().fit(X, y), theirs.LinearRegression().fit(X, y)
    assert ours.rank_ == reference.rank_
    for model in (round_trip(ours), copy.deepcopy(ours.fit(X, y)), ours.fit(X, y)):
        assert_allclose(model.singular_, reference.singular_, atol=1e-10)
    assert not hasattr(ours.fit(sp.csr_array(X), y), "singular_")


def test_positive_coefficients_and_an_alpha_for_each_output():
    X, y, weights = problem(60, 8, (2,))
    for kind, settings in [
        (LinearRegression, {"positive": True}),
        (Ridge, {"positive": True, "tol": 1e-12}),
        (Ridge, {"alpha": np.array([0.5, 30])}),
    ]:
        reference = getattr(theirs, kind.__name__)(**settings).fit(X, y, weights)
        assert_same_model(kind(**settings).fit(X, y, weights), reference, 1e-4)


# From NIST's Statistical Reference Datasets, which are in the public domain.
FILIP_X = """
-6.860120914 -4.324130045 -4.358625055 -4.358426747 -6.955852379 -6.661145254 -6.355462942
-6.118102026 -7.115148017 -6.815308569 -6.519993057 -6.204119983 -5.853871964 -6.109523091
-5.79832982 -5.482672118 -5.171791386 -4.851705903 -4.517126416 -4.143573228 -3.709075441
-3.499489089 -6.300769497 -5.953504836 -5.642065153 -5.031376979 -4.680685696 -4.329846955
-3.928486195 -8.56735134 -8.363211311 -8.107682739 -7.823908741 -7.522878745 -7.218819279
-6.920818754 -6.628932138 -6.323946875 -5.991399828 -8.781464495 -8.663140179 -8.473531488
-8.247337057 -7.971428747 -7.676129393 -7.352812702 -7.072065318 -6.774174009 -6.478861916
-6.159517513 -6.835647144 -6.53165267 -6.224098421 -5.910094889 -5.598599459 -5.290645224
-4.974284616 -4.64454848 -4.290560426 -3.885055584 -3.408378962 -3.13200249 -8.726767166 -8.66695597
-8.511026475 -8.165388579 -7.886056648 -7.588043762 -7.283412422 -6.995678626 -6.691862621
-6.392544977 -6.067374056 -6.684029655 -6.378719832 -6.065855188 -5.752272167 -5.132414673
-4.811352704 -4.098269308 -3.66174277 -3.2644011
""".split()
FILIP_Y = """
0.8116 0.9072 0.9052 0.9039 0.8053 0.8377 0.8667 0.8809 0.7975 0.8162 0.8515 0.8766 0.8885 0.8859
0.8959 0.8913 0.8959 0.8971 0.9021 0.909 0.9139 0.9199 0.8692 0.8872 0.89 0.891 0.8977 0.9035 0.9078
0.7675 0.7705 0.7713 0.7736 0.7775 0.7841 0.7971 0.8329 0.8641 0.8804 0.7668 0.7633 0.7678 0.7697
0.77 0.7749 0.7796 0.7897 0.8131 0.8498 0.8741 0.8061 0.846 0.8751 0.8856 0.8919 0.8934 0.894 0.8957
0.9047 0.9129 0.9209 0.9219 0.7739 0.7681 0.7665 0.7703 0.7702 0.7761 0.7809 0.7961 0.8253 0.8602
0.8809 0.8301 0.8664 0.8834 0.8898 0.8964 0.8963 0.9074 0.9119 0.9228
""".split()
FILIP_CERTIFIED = """
-1467.48961422980 -2772.17959193342 -2316.37108160893 -1127.97394098372 -354.478233703349
-75.1242017393757 -10.8753180355343 -1.06221498588947 -0.670191154593408E-01 -0.246781078275479E-02
-0.402962525080404E-04
""".split()
WAMPLER5_Y = """
7590001 -20479994 20480063 -20479636 25231365 -20476094 20489331 -20460392 18417449 -20413570
20591111 -20302844 18651453 -20077766 21059195 -19666384 26348481 -18971402 22480719 -17866340
10958421
""".split()


@pytest.mark.parametrize(
    ("x", "y", "certified", "digits"),
    [(FILIP_X, FILIP_Y, FILIP_CERTIFIED, 7), (range(21), WAMPLER5_Y, [1] * 6, 7)],
    ids=["Filip", "Wampler5"],
)
def test_certified_polynomials(x, y, certified, digits):
    powers = np.array(x, float)[:, None] ** np.arange(1, len(certified))
    model = LinearRegression().fit(powers, np.array(y, float))
    assert_allclose([model.intercept_, *model.coef_], np.array(certified, float), rtol=0.1**digits)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2.0**14), (np.float64, 2.0**42)])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.01)], ids=repr)
def test_far_from_the_origin(model, dtype, offset):
    X, y, _ = problem(500, 6)
    X = np.round(X * 64) / 64
    near = model.fit(X, y).coef_
    assert_allclose(model.fit((X + offset).astype(dtype), y).coef_, near, atol=1e-5)


@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 25), (np.float64, 100)])
def test_units_do_not_matter(dtype, largest):
    X, y, _ = problem(100, 5)
    units = np.logspace(-largest, largest, 5)
    model = LinearRegression().fit((X * units).astype(dtype), y)
    assert_allclose(model.coef_ * units, LinearRegression().fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("closeness", [1e-1, 1e-2, 1e-3, 1e-4, 1e-5])
def test_float32_is_solved_to_its_own_precision(closeness):
    X, y, _ = problem(2000, 6)
    X[:, 0] = X[:, 1] + closeness * X[:, 0]
    X = X.astype(np.float32)
    exact = np.linalg.lstsq(np.c_[X.astype(float), np.ones(len(X))], y)[0][:-1]
    assert_allclose(LinearRegression().fit(X, y).coef_, exact, atol=1e-6 * np.abs(exact).max())


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_dependent_columns_give_the_shortest_solution(form):
    X, y, _ = problem(300, 3)
    one_hot = np.eye(4)[np.arange(300) % 4]
    X = np.c_[X, 10 * X[:, 0] + X[:, 1], one_hot, np.full(300, 14.62)]
    model = LinearRegression().fit(form(X), y)
    centred = (X - X.mean(axis=0))[:, :-1]
    assert_allclose(model.coef_, [*np.linalg.lstsq(centred, y, rcond=1e-10)[0], 0], atol=1e-5)
    assert form is sp.csr_array or model.rank_ == 6


def test_a_chosen_tol_drops_weak_directions():
    X, y, _ = problem(50, 3)
    X[:, 0] = X[:, 1] + 1e-4 * X[:, 0]
    assert [LinearRegression(tol=tol).fit(X, y).rank_ for tol in (1e-6, 1e-2)] == [3, 2]


def test_stopping_early_warns_and_a_warm_start_goes_on():
    X, y, _ = problem(40, 300)
    with pytest.warns(ConvergenceWarning, match="Ridge"):
        Ridge(max_iter=1).fit(sp.csr_array(X), y)
    model = Lasso(0.05, max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="Lasso"):
        model.fit(X, y)
    assert model.set_params(max_iter=5000).fit(X, y).n_iter_ > 1 > model.fit(X, y).n_iter_


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_gram_matrix_of_columns_that_are_often_zero(dtype, at_thread_counts):
    random = np.random.default_rng(0)
    shares = np.repeat(random.permutation(9) / 60, 67)[:601]
    X = (random.random((1801, 601)) < shares) * (1 + random.random((1801, 601))).astype(dtype)
    X[:, 5] += 1000
    weights = random.integers(3, size=len(X)) / 2
    (means,), (variances,) = column_moments(X, weights)
    first, *others = at_thread_counts(lambda: centred_gram(X, means, variances, weights))
    expected = (X - means).T * weights @ (X - means)
    lengths = np.sqrt(expected.diagonal())
    assert (abs(first - expected) <= 100 * np.finfo(dtype).eps * np.outer(lengths, lengths)).all()
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_few_rows_get_the_shortest_exact_fit(fit_intercept):
    X, y, weights = problem(20, 70, (2,))
    ours, reference = (
        kind(fit_intercept=fit_intercept).fit(X, y, weights + 1)
        for kind in (LinearRegression, theirs.LinearRegression)
    )
    assert_same_model(ours, reference, 1e-12)
    assert ours.rank_ == 20 - fit_intercept
    assert_allclose(ours.singular_, reference.singular_, atol=1e-11)


@pytest.mark.parametrize("alpha", [1, 0.001])
def test_many_columns_are_solved_with_or_without_their_gram_matrix(alpha):
    X, y, _ = problem(520, 410)
    models = (kind(alpha, tol=1e-10, max_iter=10_000) for kind in (Lasso, theirs.Lasso))
    assert_same_model(*(model.fit(X, y) for model in models), 1e-6)


@pytest.mark.kernels
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("outputs", [(), (5,), (41,)])
def test_predictions_find_a_bad_value_even_where_its_coefficient_is_zero(form, outputs):
    X, y, _ = problem(300, 60, outputs)
    model = Ridge().fit(X, y)
    model.coef_[..., 7] = 0
    assert_allclose(model.predict(form(X)), X @ model.coef_.T + model.intercept_, atol=1e-11)
    for value in (np.nan, np.inf):
        X[299, 7] = value
        for call in (model.predict, lambda data: Ridge().fit(data, y)):
            with pytest.raises(ValueError, match=r"Ridge: X.* must be finite"):
                call(form(X))
