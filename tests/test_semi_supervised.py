"""Learning from a few labels, against scikit-learn."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import semi_supervised as reference
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB

from emery import semi_supervised
from emery.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(200) % 3
X = RANDOM.normal(size=(200, 4)) + 2 * np.eye(4)[TRUTH]
Y = np.where(np.arange(200) < 30, TRUTH, -1)
QUERIES = RANDOM.normal(size=(20, 4))


def lopsided(a, b):
    return rbf_kernel(a, b + 0.3, gamma=1)


@pytest.mark.filterwarnings("ignore:.*without convergence")
@pytest.mark.parametrize("name", ["LabelSpreading", "LabelPropagation"])
@pytest.mark.parametrize("kernel", ["rbf", "knn", lopsided])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_graphs_agree_with_scikit_learn(name, kernel, form):
    data, queries = (X, QUERIES) if callable(kernel) else (form(X), form(QUERIES))
    ours, theirs = (
        getattr(module, name)(kernel, gamma=2, n_neighbors=9).fit(data, Y)
        for module in (semi_supervised, reference)
    )
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-10)
    assert_array_equal(ours.transduction_, theirs.transduction_)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-10)


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_iter": 0}, {"max_iter": 2}, {"max_iter": None, "criterion": "k_best", "k_best": 40}],
)
def test_self_training_agrees_with_scikit_learn(settings):
    ours = SelfTrainingClassifier(GaussianNB(), **settings).fit(X, Y)
    theirs = reference.SelfTrainingClassifier(GaussianNB(), **settings).fit(X, Y)
    for name in "transduction_", "labeled_iter_", "n_iter_", "termination_condition_", "classes_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert_array_equal(ours.predict_log_proba(QUERIES), theirs.predict_log_proba(QUERIES))
    assert not hasattr(ours, "decision_function")


@pytest.mark.parametrize("model", [LabelSpreading(gamma=1), SelfTrainingClassifier(GaussianNB())])
def test_strings_are_labels_and_minus_one_is_none(model):
    names = np.array(["a", "b", "c", -1], dtype=object)
    expected = names[model.fit(X, Y).transduction_]
    for labels in names[Y], names[Y].tolist():
        assert_array_equal(model.fit(X, labels).transduction_, expected)
        assert model.classes_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="dtype object"):
        model.fit(X, names[Y].astype(str))
    with pytest.raises(ValueError, match="needs a labelled row"):
        model.fit(X, np.full(200, -1))


@pytest.mark.parametrize("kind", [LabelSpreading, LabelPropagation])
@pytest.mark.parametrize("kernel", ["rbf", "knn", rbf_kernel])
def test_rows_that_no_label_reaches_take_after_the_nearest(kind, kernel):
    with pytest.warns(UserWarning, match="no label reaches 2 row"):
        model = kind(kernel, n_neighbors=2).fit([[0], [1], [90], [91]], [0, 1, -1, -1])
    assert model.transduction_.tolist() == [0, 1, 1, 1]


def test_predictions_are_exact_where_every_weight_underflows():
    model = LabelPropagation(gamma=1).fit([[0, 0], [1, 0]], [0, 1])
    assert_allclose(model.predict_proba([[1, 1000]]), [[1 / (1 + np.e), np.e / (1 + np.e)]])
    with pytest.warns(UserWarning, match="no label reaches 1 row"):
        assert model.set_params(kernel=rbf_kernel).predict([[1, 1000]]) == 1


def test_float32_far_from_the_origin():
    far = (X + 1e4).astype(np.float32)
    ours = LabelSpreading(gamma=2).fit(far, Y)
    theirs = reference.LabelSpreading(gamma=2).fit(far.astype(np.float64) - 1e4, Y)
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-10)


@pytest.mark.parametrize("gamma", [0.01, 1])
def test_many_float32_features(gamma):
    wide = np.random.default_rng(1).normal(size=(600, 130)).astype(np.float32) + 1000
    ours = LabelSpreading(gamma=gamma).fit(wide, np.tile(Y, 3))
    theirs = reference.LabelSpreading(gamma=gamma).fit(wide.astype(float) - 1000, np.tile(Y, 3))
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-6)


def test_a_dense_kernel_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"LabelSpreading: .*knn"):
        LabelSpreading().fit(np.zeros((2_000_000, 1)), np.arange(2_000_000) % 2)


def test_a_kernel_function_is_checked_and_its_result_left_alone():
    with pytest.raises(ValueError, match="no negative value"):
        LabelSpreading(lambda a, b: a @ b.T).fit(X, Y)
    weights = rbf_kernel(X)
    weights.flags.writeable = False
    model = LabelSpreading(lambda a, b: weights).fit(X, Y)
    assert_array_equal(model.predict(X), LabelSpreading(gamma=0.25).fit(X, Y).predict(X))


def test_unlabelled_digits_help_every_method_in_the_example():
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "few_labels.py"))
    baseline, *others = (np.mean(values) for values in example["accuracies"].values())
    assert min(others) > baseline + 0.03


@pytest.mark.parametrize("kernel", ["rbf", "knn"])
@pytest.mark.parametrize("kind", [LabelSpreading, LabelPropagation])
def test_ctrl_c_ends_a_fit(kind, kernel, interrupt):
    model = kind(kernel, gamma=1, tol=0, max_iter=10**9)
    interrupt(model.fit, X, Y)
    assert not hasattr(model, "transduction_")
