"""The CORAL layer, loss and decoding, and OrdinalClassifier."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import emery
from emery.metrics import get_scorer
from emery.model_selection import cross_val_predict
from emery.models import CoralLayer, coral_labels, coral_loss, coral_probabilities
from emery.neural_network import OrdinalClassifier
from emery.training import Trainer
from tests.helpers import round_trip

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2))
RANKS = np.digitize(X @ [2, -1] + RANDOM.normal(0, 0.3, 400), [-2, 0, 1.5])
ORDER = ["poor", "fair", "good", "best"]
WORDS = np.array(ORDER)[RANKS]


def quick(**options):
    return OrdinalClassifier(8, max_iter=10, random_state=0, **options)


def reference_losses(logits, labels):
    is_above = labels[:, None] > np.arange(logits.shape[1])
    return np.logaddexp(0, np.where(is_above, -logits, logits))


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize("weights", [None, [0.5, 0, 2]])
def test_the_loss_and_its_gradient_match_the_formula(scale, weights):
    values, labels = np.random.default_rng(1).normal(0, scale, (20, 3)), RANKS[:20]
    logits, factors = emery.tensor(values, requires_grad=True), np.array(weights or [1, 1, 1])
    expected = reference_losses(values, labels) @ factors
    for reduction, reduce in {"none": np.asarray, "mean": np.mean, "sum": np.sum}.items():
        loss = coral_loss(logits, emery.tensor(labels), weights, reduction)
        np.testing.assert_allclose(loss.detach(), reduce(expected), atol=1e-12)
    loss.backward()
    slopes = (expit(values) - (labels[:, None] > np.arange(3))) * factors
    np.testing.assert_allclose(logits.grad, slopes, atol=1e-12)


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        ([1, 4], None, "labels from 0 to 3, but they run from 1 to 4"),
        ([-1, 0], None, "from -1 to 0"),
        ([[0], [1]], None, r"labels of shape \(2,\)"),
        ([0.0, 1.0], None, "integer labels"),
        ([0, 1], [1, 1], "must be 3 numbers"),
        ([0, 1], [1, -1, 1], "none negative"),
    ],
)
def test_the_loss_refuses_bad_arguments(labels, weights, message):
    with pytest.raises(ValueError, match=f"coral_loss: .*{message}"):
        coral_loss(emery.zeros(2, 3), emery.tensor(labels), weights)


def test_decoding_gives_the_median_and_keeps_small_probabilities():
    logits = np.array([[25.0, 20, -30], [1, -0.5, -1], [-1, 1, -2]])
    expected = -np.diff(expit(-np.sort(-logits)), prepend=1, append=0)
    tensor = emery.tensor(logits, dtype=emery.float32)
    np.testing.assert_allclose(coral_probabilities(tensor), expected, rtol=1e-4)
    assert coral_labels(tensor).tolist() == (expected.cumsum(1) < 0.5).sum(1).tolist()


def test_training_puts_reversed_biases_in_order():
    emery.manual_seed(0)
    layer, inputs = CoralLayer(2, 4), emery.tensor(X).float()
    layer.bias.data.neg_()
    adam = emery.optim.Adam(layer.parameters(), 0.1)
    Trainer(layer, coral_loss, adam, epochs=30, progress=False).fit((inputs, RANKS))
    assert (np.diff(layer.bias.detach()) < -1).all()
    assert (coral_labels(layer(inputs)).numpy() == RANKS).mean() > 0.85


def test_a_linear_model_reaches_the_minimum_that_scipy_finds():
    weights = np.arange(400) % 3
    model = OrdinalClassifier(
        (), batch_size=400, learning_rate_init=0.3, max_iter=300, random_state=0
    )
    model.fit(X, RANKS, weights)
    rows, ranks = X.repeat(weights, axis=0), RANKS.repeat(weights)
    rows = (rows - rows.mean(0)) / rows.std(0)

    def objective(point):
        losses = reference_losses((rows @ point[:2])[:, None] - point[2:], ranks)
        return losses.sum() + 5 * point[:2] @ point[:2] / 2

    found = np.r_[model.coefs_[0].ravel(), model.thresholds_]
    np.testing.assert_allclose(found, minimize(objective, np.zeros(5)).x, atol=1e-3)


def test_the_defaults_learn_a_curve_from_raw_columns():
    grades, raw = 10 * np.digitize(np.hypot(*X.T), [0.8, 1.5]), X * [1e-4, 1e5] + [1, 1e7]
    model = OrdinalClassifier(random_state=0).fit(raw[:300], grades[:300])
    assert model.score(raw[300:], grades[300:]) > 0.85
    assert model.thresholds_[0] < model.thresholds_[1]
    np.testing.assert_allclose(model.predict_proba(raw).sum(1), 1)


@pytest.mark.parametrize(
    ("y", "order"),
    [
        (WORDS, ORDER),
        (pd.Categorical(WORDS, ORDER, ordered=True), None),
        (pd.Series(WORDS, dtype=pd.CategoricalDtype(ORDER, ordered=True)), None),
        (pd.Categorical(WORDS, ordered=True), ORDER),
        (pl.Series(WORDS, dtype=pl.Enum(ORDER)), None),
    ],
)
def test_strings_follow_their_stated_order(y, order):
    model, by_rank = round_trip(quick(order=order).fit(X, y)), quick().fit(X, RANKS)
    assert model.order_.tolist() == ORDER
    assert model.predict(X).tolist() == [ORDER[rank] for rank in by_rank.predict(X)]
    columns = [ORDER.index(label) for label in model.classes_]
    np.testing.assert_equal(model.predict_proba(X), by_rank.predict_proba(X)[:, columns])
    scorer = get_scorer("neg_log_loss")
    assert scorer(model, X, WORDS) == pytest.approx(scorer(by_rank, X, RANKS))


def test_the_order_survives_cross_validation():
    y, options = pd.Series(pd.Categorical(WORDS, ORDER, ordered=True)), {"method": "predict_proba"}
    folds = emery.model_selection.KFold(2)
    by_rank = cross_val_predict(quick(), X, RANKS, cv=folds, **options)
    by_word = cross_val_predict(quick(), X, y, cv=folds, **options)
    np.testing.assert_equal(by_word, by_rank[:, np.argsort(ORDER)])


def test_intervals_and_fractions_can_be_classes():
    expected = quick().fit(X, RANKS).predict(X)
    bins = pd.cut(RANKS, 4)
    assert quick().fit(X, bins).predict(X).tolist() == list(bins.categories[expected])
    stars = quick(order=[0, 0.5, 1, 1.5]).fit(X, RANKS / 2)
    np.testing.assert_equal(stars.predict(X), expected / 2)


def test_a_class_without_rows_keeps_its_column():
    model = quick(order=[-1, 0, 1, 2, 4, 6, 7]).fit(X, 2 * RANKS)
    probabilities = model.predict_proba(X)
    assert (np.diff(model.thresholds_) >= 0).all()
    assert probabilities.min() >= 0
    assert probabilities.mean(0)[[0, 2, 6]].max() < 0.02


@pytest.mark.parametrize(
    ("y", "order", "message"),
    [
        (WORDS, None, "have no order; pass order="),
        (pd.Categorical(WORDS), None, "have no order"),
        (RANKS.astype(str), None, "have no order"),
        (WORDS, ORDER[1:], r"unseen labels: \['poor'\]"),
        (WORDS, [*ORDER, "poor"], "once each"),
        (WORDS[1:], ORDER, "inconsistent numbers"),
        (pd.Categorical([None, *WORDS[1:]], ORDER, ordered=True), None, "none missing"),
    ],
)
def test_labels_without_a_clear_order_are_refused(y, order, message):
    with pytest.raises(ValueError, match=f"OrdinalClassifier: .*{message}"):
        quick(order=order).fit(X, y)
