import numpy as np
import pytest
import sklearn.neural_network as reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from emery import neural_network
from emery.datasets import make_classification
from emery.exceptions import ConvergenceWarning
from emery.neural_network import MLPClassifier
from tests.helpers import round_trip

pytestmark = pytest.mark.filterwarnings("ignore:.*(max_iter|Maximum iterations)")

X, Y = make_classification(130, 6, n_informative=4, n_classes=3, random_state=0)
TASKS = {
    "classes": ("MLPClassifier", np.array(["a", "b", "c"])[Y], {}),
    "two classes": ("MLPClassifier", Y == 1, {}),
    "labels": ("MLPClassifier", (X[:, :3] > 0).astype(int), {}),
    "numbers": ("MLPRegressor", X[:, 0] * X[:, 1], {}),
    "outputs": ("MLPRegressor", np.sin(X[:, :2]), {}),
    "counts": ("MLPRegressor", Y, {"loss": "poisson"}),
}
SETTINGS = [
    {"epsilon": 1e-14, "alpha": 0.5},
    {"solver": "sgd", "activation": "tanh", "learning_rate": "invscaling", "power_t": 0.1},
    {"solver": "sgd", "activation": "logistic", "nesterovs_momentum": False, "shuffle": False},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 9, "n_iter_no_change": 1, "alpha": 0},
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("task", TASKS)
def test_training_follows_scikit_learns_steps(task, settings, weighted):
    name, y, options = TASKS[task]
    options = {"batch_size": 50, "max_iter": 8, "random_state": 0, **options, **settings}
    weights = np.linspace(0.5, 3, len(X)) if weighted else None
    ours, theirs = (
        getattr(module, name)(hidden_layer_sizes=(7, 5), **options).fit(X, y, weights)
        for module in (neural_network, reference)
    )
    for found, expected in zip(ours.coefs_, theirs.coefs_, strict=True):
        assert_allclose(found, expected, atol=1e-7)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=0.03)
    method = "predict_proba" if name == "MLPClassifier" else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-6)


def test_it_stops_in_the_same_epoch():
    options = {"learning_rate_init": 0.03, "tol": 0.01, "random_state": 0}
    ours, theirs = (m.MLPClassifier(9, **options).fit(X, Y) for m in (neural_network, reference))
    assert ours.n_iter_ == theirs.n_iter_ < 200
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        ours.set_params(max_iter=3).fit(X, Y)


@pytest.mark.parametrize("task", TASKS)
def test_early_stopping_keeps_the_best_epoch(task):
    name, y, options = TASKS[task]
    model = getattr(neural_network, name)(early_stopping=True, learning_rate_init=0.02, **options)
    weights = np.arange(len(X)) % 3
    best = model.set_params(random_state=0).fit(X, y, weights).predict(X)
    epoch = 1 + np.argmax(model.validation_scores_)
    assert epoch < model.n_iter_ < 200
    assert_array_equal(model.set_params(max_iter=epoch).fit(X, y, weights).predict(X), best)


def test_partial_fit_carries_on_after_saving():
    whole = MLPClassifier(5, max_iter=4, random_state=0).fit(X, Y)
    model = MLPClassifier(5, random_state=0)
    for _ in range(4):
        model = round_trip(model.partial_fit(csr_matrix(X), Y, classes=[0, 1, 2]))
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert model.t_ == 4 * len(X)


def test_unbuilt_solvers_are_refused():
    with pytest.raises(ValueError, match=r"solver must be 'adam' or .*, but is 'newton'"):
        MLPClassifier(solver="newton").fit(X, Y)


@pytest.mark.filterwarnings("ignore:.*(lbfgs failed|without reaching)")
@pytest.mark.parametrize("weights", [None, np.arange(130) % 3])
@pytest.mark.parametrize("task", ["classes", "two classes", "labels", "numbers", "counts"])
def test_lbfgs_follows_scikit_learns_steps(task, weights):
    name, y, options = TASKS[task]
    # scikit-learn clips its loss, which would change a line search that tried huge logits.
    settings = {"solver": "lbfgs", "activation": "tanh", "alpha": 0.5, "max_iter": 8, **options}
    ours, theirs = (
        getattr(module, name)(hidden_layer_sizes=(6, 5), random_state=0, **settings).fit(
            X, y, weights
        )
        for module in (neural_network, reference)
    )
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-7)
    assert_allclose([ours.loss_, ours.n_iter_], [theirs.loss_, theirs.n_iter_], rtol=1e-6)
    assert_array_equal(round_trip(ours).predict(X), ours.predict(X))


@pytest.mark.filterwarnings("ignore::emery.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("layers", [(), (7, 4)])
@pytest.mark.parametrize(
    "settings", [{"batch_size": 2}, {"solver": "lbfgs"}, {"solver": "sgd", "early_stopping": True}]
)
def test_sparse_rows_train_as_dense_ones_do(layers, settings):
    # Most rows are empty, and so are some batches.
    rows = np.tile(X, 4) * (np.random.default_rng(0).random((len(X), 24)) < 0.03)
    sparse, dense = (
        MLPClassifier(layers, max_iter=3, random_state=0, **settings).fit(data, Y)
        for data in (csr_matrix(rows), rows)
    )
    assert_allclose(sparse.coefs_[0], dense.coefs_[0], atol=1e-9)


def test_lbfgs_sums_many_sparse_rows_and_warns_if_it_stops_early():
    def fit(X, y, weights):
        with pytest.warns(ConvergenceWarning, match="after 5 iterations"):
            return MLPClassifier(4, solver="lbfgs", max_iter=5, random_state=0).fit(X, y, weights)

    repeated = fit(csr_matrix(np.tile(np.float32(X), (9, 1))), np.tile(Y, 9), None)
    assert_allclose(repeated.coefs_[0], fit(X, Y, 9).coefs_[0], atol=1e-4)
    assert not hasattr(repeated, "partial_fit")


@pytest.mark.filterwarnings("ignore::emery.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("layers", [(), (7,), (7, 4)])
def test_sparse_rows_get_the_predictions_of_dense_ones(layers):
    model = MLPClassifier(layers, max_iter=2, random_state=0).fit(X, Y)
    rows = np.maximum(X, 0)
    assert_allclose(model.predict_proba(csr_matrix(rows)), model.predict_proba(rows), atol=1e-12)
