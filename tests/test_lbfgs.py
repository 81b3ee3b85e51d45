"""The native L-BFGS, against SciPy's and against the conditions for a minimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der
from scipy.special import expit, softmax

from emery import _core
from emery.exceptions import ConvergenceWarning
from emery.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor
from emery.svm import LinearSVC


@pytest.mark.parametrize("unit", [0.01, 1, 100])
@pytest.mark.parametrize("size", [2, 5, 30])
def test_takes_scipy_s_steps(size, unit):
    calls = []

    def objective(point):
        calls.append(point)
        return rosen(point / unit), rosen_der(point / unit) / unit

    point = 3 * np.random.default_rng(size).normal(size=size)
    expected = minimize(objective, point, jac=True, method="L-BFGS-B", options={"maxiter": 20})
    calls.clear()
    assert _core.minimise(objective, point, 1e-5, 20, 1000) == (expected.nit, expected.success)
    assert len(calls) == expected.nfev
    assert_allclose(point, expected.x, atol=1e-6 * unit)


def test_steps_back_from_an_overflow_and_gives_up_on_a_wrong_gradient():
    def walled(x):
        return (np.inf if x[0] > 0.1 else (x[0] - 0.05) ** 2), 2 * (x - 0.05)

    point = np.zeros(1)
    assert _core.minimise(walled, point, 1e-9, 50, 1000)[1]
    assert_allclose(point, 0.05)
    assert _core.minimise(lambda x: (x[0], -np.ones(1)), point, 1e-9, 50, 1000) == (0, False)
    assert_allclose(point, 0.05)


@pytest.mark.kernels
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("rows", "features", "classes"), [(60, 400, 3), (500, 20, 37)])
def test_an_l1_penalty_balances_each_slope(rows, features, classes, form):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.5)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    y = (X @ random.normal(size=(features, classes))).argmax(axis=1)
    model = LogisticRegression(l1_ratio=1, solver="saga", tol=1e-8, max_iter=1000).fit(form(X), y)
    errors = softmax(X @ model.coef_.T + model.intercept_, axis=1) - (y[:, None] == model.classes_)
    slopes, used = errors.T @ X, model.coef_ != 0
    assert 0 < used.mean() < 0.9
    assert_allclose(slopes[used], -np.sign(model.coef_[used]), atol=1e-3)
    assert (abs(slopes[~used]) < 1 + 1e-3).all()


ROWS = 300
# Each loss's first and second derivatives in the score.
DERIVATIVES = {
    LogisticRegression: lambda z, y: (expit(z) - y, expit(z) * expit(-z)),
    PoissonRegressor: lambda z, y: (np.exp(z) - y, np.exp(z)),
    GammaRegressor: lambda z, y: (1 - y * np.exp(-z), y * np.exp(-z)),
    LinearSVC: lambda z, y: (
        2 * (z - 2 * y + 1) * (z * (2 * y - 1) < 1),
        2.0 * (z * (2 * y - 1) < 1),
    ),
}


def awkward_problem(model, offset=0, unit=1, dtype=float):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 4))
    scores = X @ [0.5, -0.4, 0.3, 0] + 0.3 * random.normal(size=ROWS)
    y = 1.0 * (scores > 0) if hasattr(model, "C") else np.exp(scores)
    return ((X + offset) * unit).astype(dtype), y


def newton_gain(model, X, y, l2, intercept_l2):
    """How much a step of Newton's method would still lower the objective."""
    design, point = X.astype(float), np.ravel(model.coef_).astype(float)
    penalties = np.full(len(point), l2)
    if model.fit_intercept:
        design, point = np.c_[design, np.ones(ROWS)], np.append(point, model.intercept_)
        penalties = np.append(penalties, intercept_l2)
    slopes, curvatures = DERIVATIVES[type(model)](design @ point, y)
    root = np.vstack([design * np.sqrt(curvatures / ROWS)[:, None], np.diag(np.sqrt(penalties))])
    gradient = slopes @ design / ROWS + penalties * point
    return np.square(np.linalg.solve(np.linalg.qr(root, "r").T, gradient)).sum() / 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("offset", "unit", "dtype", "form"),
    [
        (2000, 1, np.float32, np.asarray),
        (1e6, 1, np.float64, sp.csr_array),
        (0, 1e3, np.float32, np.asarray),
        (0, 1e6, np.float64, np.asarray),
        (0, [1, 1e-5, 1, 1], np.float64, np.asarray),
        ([0, 5, 2000, 50], np.logspace(-4, 5, 4), np.float64, sp.csr_array),
    ],
)
@pytest.mark.parametrize(
    ("model", "l2", "intercept_l2"),
    [
        (LogisticRegression(), 1 / ROWS, 0),
        (LogisticRegression(C=np.inf), 0, 0),
        (LogisticRegression(solver="liblinear"), 1 / ROWS, 1 / ROWS),
        (LinearSVC(), 1 / ROWS, 1 / ROWS),
        (PoissonRegressor(), 1, 0),
        (GammaRegressor(alpha=0), 0, 0),
    ],
    ids=str,
)
def test_the_minimum_is_reached_in_any_units(
    model, l2, intercept_l2, offset, unit, dtype, form, fit_intercept
):
    X, y = awkward_problem(model, offset, unit, dtype)
    model.set_params(fit_intercept=fit_intercept).fit(form(X), y)
    assert newton_gain(model, X, y, l2, intercept_l2) < 1e-5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_counts_does_not_matter(unit):
    model = PoissonRegressor(alpha=0)
    X, y = awkward_problem(model)
    assert_allclose(model.fit(X, y * unit).coef_, model.fit(X, y).coef_, atol=1e-3)


def test_a_stall_is_not_convergence():
    # Without an intercept, an L1 penalty leaves no way to centre the columns.
    model = LogisticRegression(l1_ratio=1, fit_intercept=False)
    with pytest.warns(ConvergenceWarning):
        model.fit(*awkward_problem(model, offset=1e9))
