import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.naive_bayes as theirs
from numpy.testing import assert_allclose

from emery.naive_bayes import GaussianNB, MultinomialNB

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=200)
X = RANDOM.poisson(RANDOM.uniform(0.5, 3, (3, 21))[Y]).astype(float)
WEIGHTS = RANDOM.integers(4, size=200) / 2
METHODS = ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba")


def assert_alike(ours, reference, form=np.asarray):
    for name, value in vars(reference).items():
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), value, atol=1e-9)
    for name in METHODS:
        assert_allclose(getattr(ours, name)(form(X)), getattr(reference, name)(X), atol=1e-7)


@pytest.mark.kernels
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.coo_array])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (GaussianNB, {}),
        (GaussianNB, {"priors": [0.2, 0.3, 0.5]}),
        (MultinomialNB, {}),
        (MultinomialNB, {"alpha": np.linspace(0.1, 2, 21), "fit_prior": False}),
        (MultinomialNB, {"alpha": 0, "force_alpha": False, "class_prior": [0.2, 0.3, 0.5]}),
    ],
)
@pytest.mark.filterwarnings("ignore:alpha too small")
def test_agrees_with_scikit_learn(kind, settings, form):
    reference = getattr(theirs, kind.__name__)(**settings).fit(X, Y, WEIGHTS)
    assert_alike(kind(**settings).fit(form(X), Y, WEIGHTS), reference, form)


@pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB])
def test_batches_that_lack_classes_add_up(kind):
    batched = kind()
    for rows in np.array_split(Y.argsort(), 7):
        batched.partial_fit(X[rows], Y[rows], [0, 1, 2], WEIGHTS[rows])
    assert_alike(batched, kind().fit(X, Y, WEIGHTS))


def test_gaussians_far_from_the_origin():
    far = (X + 1e7).astype(np.float32)
    expected = GaussianNB().fit(X, Y).predict_proba(X)
    assert_allclose(GaussianNB().fit(far, Y).predict_proba(far), expected, atol=1e-7)


def test_degenerate_distributions_give_probabilities():
    assert_allclose(
        MultinomialNB(alpha=0).fit(np.eye(2), [0, 1]).predict_proba(np.eye(2)), np.eye(2)
    )
    assert_allclose(GaussianNB().fit([[1], [1]], [0, 1]).predict_proba([[1]]), [[0.5, 0.5]])


def test_bad_priors_are_refused():
    with pytest.raises(ValueError, match="priors must sum to 1"):
        GaussianNB(priors=[1, 1, 1]).fit(X, Y)
    with pytest.raises(ValueError, match="for each of the 3 classes"):
        MultinomialNB(class_prior=[1]).fit(X, Y)


def test_only_the_fit_needs_counts():
    ours, reference = MultinomialNB().fit(X, Y), theirs.MultinomialNB().fit(X, Y)
    assert_allclose(ours.predict_proba(X - 0.1), reference.predict_proba(X - 0.1))
    with pytest.raises(ValueError, match="Negative values"):
        ours.partial_fit(X - 0.1, Y)
