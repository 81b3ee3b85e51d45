"""Generalised linear models, LinearSVC and stochastic gradient descent."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model as theirs
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from emery import linear_model
from emery._design import as_design
from emery.base import clone
from emery.exceptions import ConvergenceWarning
from emery.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from emery.naive_bayes import GaussianNB
from emery.svm import LinearSVC
from tests.test_least_squares import assert_same_model, problem

FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def labelled(classes, rows=90, features=6):
    X, scores, weights = problem(rows, features, (classes,))
    return X, (scores - scores.mean(axis=0)).argmax(axis=1), weights


LOSSES = {
    "squared": lambda z, t: ((z - t) ** 2 / 2).sum(axis=0),
    "logistic": lambda z, t: (np.logaddexp(0, z) - t * z).sum(axis=0),
    "multinomial": lambda z, t: logsumexp(z, axis=0) - np.take_along_axis(z, t, 0)[0],
    "poisson": lambda z, t: (np.exp(z) - t * z).sum(axis=0),
    "gamma": lambda z, t: (z + t * np.exp(-z)).sum(axis=0),
    "squared_hinge": lambda z, t: (abs(t) * np.maximum(0, 1 - np.sign(t) * z) ** 2).sum(axis=0),
}


@pytest.mark.kernels
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize(("rows", "features", "k"), [(3, 1, 1), (251, 37, 3), (5000, 9, 7)])
@pytest.mark.parametrize("loss", LOSSES)
def test_losses_and_gradients(loss, rows, features, k, form):
    X, _, weights = problem(rows, features)
    random = np.random.default_rng(1)
    low, high = {"multinomial": (0, k), "squared_hinge": (-2, 3)}.get(loss, (0, 2))
    targets = random.integers(low, high, size=(1 if loss == "multinomial" else k, rows))
    point, direction = random.normal(size=(2, k * (features + 1))) / 5

    def total(at):
        return LOSSES[loss](at[:-k].reshape(k, -1) @ X.T + at[-k:, None], targets) @ weights

    *gradient, value = as_design(form(X)).evaluate(loss, targets, weights, point, None)
    slope = (total(point + 1e-6 * direction) - total(point - 1e-6 * direction)) / 2e-6
    assert_allclose([value, gradient @ direction], [total(point), slope], 1e-5, 1e-6)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(12))
def test_each_entry_of_the_gradient_for_long_rows(seed, dtype):
    random = np.random.default_rng(seed)
    rows, features, k = random.integers(1, [400, 1200, 15]) if seed else (4500, 193, 2)
    X, weights = random.normal(size=(rows, features)).astype(dtype), random.random(rows)
    point, centre = random.normal(size=k * (features + 1)) / 30, random.normal(size=features)
    labels, targets = random.integers(k, size=rows), random.normal(size=(k, rows))

    def check(loss, given, centre, find_slopes, epsilon):
        design = X.astype(float) - (0 if centre is None else centre)
        slopes = weights * find_slopes(point[:-k].reshape(k, -1) @ design.T + point[-k:, None])
        found = as_design(X).evaluate(loss, given, weights, point, centre)[:-1]
        assert_allclose(found, np.append(slopes @ design, slopes.sum(1)), 0, 32 * epsilon * rows)

    members = labels == np.arange(k)[:, None]
    check("multinomial", labels, None, lambda z: softmax(z, 0) - members, np.finfo(dtype).eps)
    check("squared", targets, centre, lambda z: z - targets, np.finfo(float).eps)


@FORMS
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"C": 0.1, "class_weight": "balanced"}, {"fit_intercept": False}], ids=str
)
def test_logistic_regression_takes_scikit_learn_s_steps(settings, classes, form):
    X, y, weights = labelled(classes)
    ours = LogisticRegression(**settings).fit(form(X), y, weights)
    reference = theirs.LogisticRegression(**settings).fit(X, y, weights)
    assert_same_model(ours, reference, 1e-8)
    assert_array_equal(ours.n_iter_, reference.n_iter_)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(getattr(ours, method)(form(X)), getattr(reference, method)(X), atol=1e-6)


@FORMS
@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {"solver": "liblinear", "intercept_scaling": 0.3}),
        (2, {"solver": "liblinear", "l1_ratio": 1, "intercept_scaling": 2}),
        (3, {"solver": "saga", "l1_ratio": 1}),
        (3, {"solver": "saga", "l1_ratio": 0.5}),
        (3, {"solver": "newton-cholesky"}),
    ],
)
def test_other_solvers_and_penalties(classes, settings, form):
    X, y, weights = labelled(classes)
    settings = {**settings, "C": 0.2, "tol": 1e-8, "max_iter": 10_000, "random_state": 0}
    ours = LogisticRegression(**settings).fit(form(X), y, weights)
    reference = theirs.LogisticRegression(**settings).fit(X, y, weights)
    assert_same_model(ours, reference, 1e-5)
    assert_array_equal(ours.coef_ == 0, reference.coef_ == 0)


def test_penalty_names():
    X, y, _ = labelled(2)
    for named, numbered in [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": 0.5}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.5}, {"l1_ratio": 0.5}),
        ({"penalty": None}, {"C": np.inf}),
    ]:
        fits = [LogisticRegression(**settings).fit(X, y) for settings in (named, numbered)]
        assert_same_model(*fits, 0)


def test_newton_solvers_converge_in_any_units():
    X, y, _ = labelled(3, 300)
    model = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-6)
    expected, moved = model.fit(X, y).predict_proba(X), (X + 1000) * np.logspace(-4, 4, 6)
    assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=1e-3)


@FORMS
@pytest.mark.parametrize("name", ["PoissonRegressor", "GammaRegressor"])
def test_log_link_regression(name, form):
    X, y, weights = problem(90, 5)
    y = np.exp(y / 4)
    ours = getattr(linear_model, name)(alpha=0.1).fit(form(X), y, weights)
    reference = getattr(theirs, name)(alpha=0.1).fit(X, y, weights)
    assert_same_model(ours, reference, 1e-8)
    assert_allclose(ours.score(form(X), y, weights), reference.score(X, y, weights))
    assert ours.set_params(warm_start=True).fit(form(X), y, weights).n_iter_ == 0
    with pytest.raises(ValueError, match=f"{name}: y must .*, but holds -"):
        ours.fit(X, -y)


@FORMS
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"dual": True}, {"loss": "hinge"}, {"penalty": "l1"}, {"fit_intercept": False}],
    ids=str,
)
def test_linear_svc(settings, classes, form):
    X, y, weights = labelled(classes)
    settings = {**settings, "C": 0.1, "tol": 1e-7, "max_iter": 100_000, "random_state": 0}
    settings |= {"class_weight": {0: 2} if classes == 2 else "balanced", "intercept_scaling": 2}
    reference = sklearn.svm.LinearSVC(**settings).fit(X, y, weights)
    assert_same_model(LinearSVC(**settings).fit(form(X), y, weights), reference, 1e-5)


@FORMS
@pytest.mark.parametrize(
    ("rows", "C", "offset", "tolerance"),
    [(90, 0.01, 0, 1e-12), (90, 1e3, 0, 1e-12), (90, 1, 1e3, 1e-9), (9000, 1, 0, 1e-4)],
)
def test_linear_svc_levels_the_gradient_of_small_and_large_problems(
    rows, C, offset, tolerance, form
):
    X, y, weights = labelled(3, rows)
    X, weights[::7] = X + offset, 0
    model = LinearSVC(C=C, tol=1e-6).fit(form(X), y, weights)
    design, point = np.c_[X, np.ones(rows)], np.c_[model.coef_, model.intercept_]
    signs = np.where(y == np.arange(3)[:, None], 1, -1)
    pulls = 2 * C * weights * signs * np.maximum(0, 1 - signs * (point @ design.T))
    assert_allclose(point, pulls @ design, 0, tolerance * C * weights @ abs(design).max(axis=1))


@FORMS
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Perceptron", {}),
        ("Perceptron", {"penalty": "elasticnet", "class_weight": "balanced"}),
        ("SGDClassifier", {}),
        ("SGDClassifier", {"loss": "log_loss", "average": 100}),
        ("SGDClassifier", {"loss": "modified_huber", "penalty": "l1"}),
        ("SGDClassifier", {"loss": "squared_hinge", "learning_rate": "constant"}),
        ("SGDClassifier", {"learning_rate": "pa1", "penalty": None}),
        ("SGDRegressor", {}),
        ("SGDRegressor", {"loss": "huber", "penalty": "elasticnet", "power_t": 0.1}),
        ("SGDRegressor", {"loss": "epsilon_insensitive", "learning_rate": "pa2", "penalty": None}),
        ("SGDRegressor", {"loss": "squared_epsilon_insensitive", "fit_intercept": False}),
    ],
    ids=str,
)
def test_unshuffled_descent_takes_scikit_learn_s_steps(name, settings, form):
    X, y, weights = problem(90, 6) if name == "SGDRegressor" else labelled(3)
    settings = {**settings, "alpha": 0.05, "shuffle": False, "tol": None, "max_iter": 4}
    ours, reference = (
        getattr(library, name)(**settings).fit(form(X), y, sample_weight=weights)
        for library in (linear_model, theirs)
    )
    assert_same_model(ours, reference, 1e-9)
    assert (ours.t_, hasattr(ours, "predict_proba")) == (
        reference.t_,
        hasattr(reference, "predict_proba"),
    )
    if hasattr(ours, "predict_proba"):
        assert_allclose(ours.predict_proba(X), reference.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("average", [False, True, 50])
def test_batches_add_up_to_a_pass(average):
    X, y, _ = labelled(3)
    whole = SGDClassifier(shuffle=False, average=average, max_iter=1, tol=None)
    batched = clone(whole)
    for rows in np.split(np.arange(90), 3):
        batched.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_same_model(batched, whole.fit(X, y), 1e-9)


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}, {"learning_rate": "adaptive"}])
@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor"])
def test_descent_stops_with_a_score_like_scikit_learn_s(name, settings):
    X, y, _ = problem(2000, 6) if name == "SGDRegressor" else labelled(3, 2000)
    ours, reference = (
        getattr(library, name)(alpha=0.01, random_state=0, **settings).fit(X, y)
        for library in (linear_model, theirs)
    )
    assert ours.score(X, y) > reference.score(X, y) - 0.01
    assert ours.n_iter_ < 2 * reference.n_iter_


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), linear_model.PoissonRegressor(), LinearSVC(dual=True), SGDClassifier()],
    ids=repr,
)
def test_stopping_early_warns(model):
    with pytest.warns(ConvergenceWarning, match="converge in 1 iterations"):
        model.set_params(max_iter=1).fit(*labelled(3)[:2])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(solver="liblinear"), "y has 3 classes"),
        (LinearSVC("l1", "hinge"), "needs loss='squared_hinge'"),
        (LinearSVC(multi_class="crammer_singer"), "multi_class must be 'ovr'"),
        (SGDClassifier(alpha=0), "needs alpha above 0"),
        (SGDRegressor(learning_rate="pa1"), "needs loss='epsilon_insensitive'"),
        (SGDRegressor(eta0=1e305, penalty=None), "overflowed"),
        (SGDRegressor(early_stopping=True, validation_fraction=0.999), "takes 90 of 90"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*labelled(3)[:2])


@pytest.mark.parametrize("form", [np.float32, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=0.01),
        linear_model.LinearRegression(),
        SGDClassifier(random_state=0, max_iter=3, tol=None),
        GaussianNB(),
    ],
    ids=repr,
)
def test_the_same_bits_at_any_thread_count(model, form, at_thread_counts):
    X, y, _ = labelled(3, 3000, 40)
    method = "predict_proba" if hasattr(model, "predict_proba") else "_scores"
    first, *others = at_thread_counts(lambda: getattr(model.fit(form(X), y), method)(form(X)))
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier(tol=None, max_iter=10**12),
        LinearSVC(loss="hinge", C=1e12, max_iter=10**12),
    ],
    ids=repr,
)
def test_an_endless_fit_of_several_classes_can_be_interrupted(model, interrupt):
    X, _, _ = problem(2000, 6)
    interrupt(model.fit, X, np.arange(2000) % 4)
