"""The native L-BFGS, against SciPy's and against the conditions for a minimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der
from scipy.special import softmax

from emery import _core
from emery.linear_model import LogisticRegression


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
