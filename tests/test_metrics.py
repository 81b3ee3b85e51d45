import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

from emery import metrics
from emery.exceptions import UndefinedMetricWarning
from emery.neural_network import MLPClassifier

reference = pytest.importorskip("sklearn.metrics")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 60
NAMES = [[-1, 3, 9], ["b", "c", "a"], [False, True], [0.0, 1.0], list(range(0, 9000, 300))]
AVERAGES = [None, "micro", "macro", "weighted"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=["plain", "weighted", "counted"])
def agree(request, random):
    """Compares a metric with scikit-learn's, without weights, with real ones and with integers."""
    choices = {"weighted": random.random(ROWS), "counted": random.integers(3, size=ROWS)}
    weights = choices.get(request.param)

    def compare(name, *arguments, **options):
        options = {"sample_weight": weights, **options}
        ours, theirs = (getattr(m, name)(*arguments, **options) for m in (metrics, reference))
        pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
        for found, expected in pairs:
            assert np.shape(found) == np.shape(expected)
            if expected is not None:
                assert_allclose(found, expected, 1e-11, 1e-14, err_msg=f"{name} {options}")

    return compare


@pytest.mark.parametrize("names", NAMES)
def test_scores_of_labels(agree, random, names):
    pair = random.choice(names, (2, ROWS))
    for name in "accuracy_score", "zero_one_loss":
        agree(name, *pair)
        agree(name, *pair, normalize=False)
    for name in "hamming_loss", "matthews_corrcoef":
        agree(name, *pair)
    for adjusted in False, True:
        agree("balanced_accuracy_score", *pair, adjusted=adjusted)
    for weights in None, "linear", "quadratic":
        agree("cohen_kappa_score", *pair, weights=weights)
    for normalize in None, "true", "pred", "all":
        agree("confusion_matrix", *pair, normalize=normalize)
    for average in AVERAGES:
        agree("precision_recall_fscore_support", *pair, average=average, beta=2)
        agree("jaccard_score", *pair, average=average)


@pytest.mark.parametrize("zero_division", ["warn", 1, np.nan])
def test_labels_that_are_missing_on_one_side_or_both(agree, random, zero_division):
    pair = random.choice([1, 2, 3], ROWS), random.choice([2, 3, 4], ROWS)
    agree("confusion_matrix", *pair, labels=[4, 7, 1, 2])
    for labels in None, [4, 7, 1, 2], [7]:
        for average in AVERAGES:
            options = {"labels": labels, "average": average, "zero_division": zero_division}
            agree("precision_recall_fscore_support", *pair, **options)


def test_the_positive_label(agree, random):
    pair = random.choice(["no", "yes"], (2, ROWS))
    for name in "precision_score", "recall_score", "f1_score", "jaccard_score":
        agree(name, *pair, pos_label="no")
        agree(name, *(pair == "yes"))
        agree(name, [0] * ROWS, [0] * ROWS, zero_division=1)
    for beta in 0, 0.5, np.inf:
        agree("fbeta_score", *pair, pos_label="yes", beta=beta)


def test_several_labels_in_a_row(agree, random):
    truth, predicted = random.integers(2, size=(2, ROWS, 4))
    for name in "accuracy_score", "zero_one_loss", "hamming_loss":
        agree(name, truth, csr_matrix(predicted))
    for average in [*AVERAGES, "samples"]:
        for labels in None, [3, 0]:
            for name in "precision_recall_fscore_support", "jaccard_score":
                agree(name, truth, predicted, average=average, labels=labels)
    truth[:, 0] = 1 - truth[:, 1]
    scores = random.random(truth.shape).round(1)
    for average in [*AVERAGES, "samples"]:
        for name in "roc_auc_score", "average_precision_score":
            agree(name, truth, scores, average=average)


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": 4, "labels": [2, 0]}, {"target_names": ["a very long name", "b", "c"]}],
)
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 3)])
def test_the_report(random, shape, options):
    pair = random.integers(4 - len(shape), size=(2, *shape))
    ours, theirs = (m.classification_report for m in (metrics, reference))
    assert ours(*pair, **options) == theirs(*pair, **options)
    found, expected = (report(*pair, output_dict=True, **options) for report in (ours, theirs))
    assert list(found) == list(expected)
    assert all(found[name] == pytest.approx(expected[name]) for name in expected)


@pytest.mark.parametrize("names", NAMES[:4])
def test_scores_of_probabilities(agree, random, names):
    truth = random.choice(names, ROWS)
    chances = random.dirichlet(np.ones(len(names)), ROWS)
    chances[0] = np.eye(len(names))[0]
    agree("log_loss", truth, chances, labels=sorted(names))
    agree("log_loss", truth[:, None] == sorted(names), chances)
    agree("brier_score_loss", truth, chances)
    scores = chances[:, 1] if len(names) == 2 else chances
    agree("log_loss", truth, scores, normalize=False)
    agree("brier_score_loss", truth, scores, scale_by_half=False)
    agree("hinge_loss", truth, 4 * scores - 2)
    for k in 1, 2:
        agree("top_k_accuracy_score", truth, scores.round(1), k=k)
    for average in AVERAGES:
        agree("roc_auc_score", truth, scores, average=average, multi_class="ovr")
        agree("average_precision_score", truth, scores, average=average)
    for average in "macro", "weighted":
        agree(
            "roc_auc_score", truth, scores, average=average, multi_class="ovo", sample_weight=None
        )


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_curves(agree, random, digits):
    truth = random.choice([-1, 1], ROWS)
    scores = (truth / 2 + random.normal(size=ROWS)).round(digits)
    agree("roc_curve", truth, scores, sample_weight=None)
    agree("roc_curve", truth, scores, drop_intermediate=False, pos_label=-1)
    for drop in False, True:
        agree("precision_recall_curve", truth, scores, drop_intermediate=drop)
    for limit in None, 0.3:
        agree("roc_auc_score", truth, scores, max_fpr=limit)
    agree("average_precision_score", truth, scores, pos_label=-1)
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    assert metrics.auc(recall, precision) == pytest.approx(reference.auc(recall, precision))


@pytest.mark.parametrize("k", [None, 3])
def test_gains_of_rankings(agree, random, k):
    gains, scores = random.integers(4, size=(ROWS, 6)), random.random((ROWS, 6))
    gains[0] = 0
    agree("ndcg_score", gains, scores.round(1), k=k)
    agree("ndcg_score", gains, scores, k=k, ignore_ties=True)
    agree("dcg_score", gains, scores.round(1), k=k, log_base=10)


@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 3)])
def test_scores_of_numbers(agree, random, shape):
    pair = random.gamma(2, size=(2, *shape))
    errors = "mean_squared root_mean_squared mean_absolute median_absolute mean_squared_log"
    errors += " root_mean_squared_log"
    names = [f"{kind}_error" for kind in [*errors.split(), "mean_absolute_percentage"]]
    for name in [*names, "r2_score", "explained_variance_score"]:
        for multioutput in ["raw_values", "uniform_average", *[[1, 0, 3]] * (len(shape) - 1)]:
            agree(name, *pair, multioutput=multioutput)
    agree("r2_score", *pair, multioutput="variance_weighted")
    agree("median_absolute_error", *pair[:, 1:], sample_weight=None)
    if len(shape) == 1:
        agree("mean_gamma_deviance", *pair)
        agree("mean_poisson_deviance", pair[0].round(), pair[1])
        assert metrics.max_error(*pair) == reference.max_error(*pair)


def test_a_constant_target_has_no_variance():
    constant = np.full(1000, 14.62)
    assert metrics.r2_score(constant, constant) == 1
    assert metrics.r2_score(constant, constant + 1) == 0
    assert metrics.r2_score(constant, constant + 1, force_finite=False) == -np.inf


def test_small_integers_do_not_overflow():
    low, high = np.uint8([0, 255]), np.uint8([255, 0])
    assert metrics.mean_squared_error(low, high) == 255**2
    assert metrics.mean_absolute_error(np.int8([-128]), np.int8([127])) == 255
    assert metrics.r2_score(low, high) == -3
    assert metrics.auc(high, low) == 255**2 / 2
    assert metrics.roc_auc_score([0, 1], low) == 1
    labels = np.arange(-128, 128).astype(np.int8).repeat(300)
    assert (metrics.confusion_matrix(labels, labels) == 300 * np.eye(256)).all()
    assert metrics.f1_score(labels, labels, average="weighted") == 1


def test_millions_of_rows():
    truth = np.tile(np.uint8([0, 0, 1, 1]), 1_000_000)
    predicted = np.tile(np.uint8([0, 1, 1, 1]), 1_000_000)
    assert metrics.matthews_corrcoef(truth, predicted) == pytest.approx(3**-0.5)
    assert metrics.roc_auc_score(truth, predicted.astype(np.float32)) == 0.75
    tenths = np.full(len(truth), 0.1, np.float32)
    assert metrics.mean_absolute_error(tenths, 0 * tenths) == pytest.approx(0.1, rel=1e-7)


@pytest.mark.parametrize(
    ("score", "truth", "answers", "expected"),
    [
        (metrics.precision_score, [0, 1], [0, 0], 0),
        (metrics.roc_auc_score, [1, 1], [0.2, 0.4], np.nan),
        (metrics.average_precision_score, [0, 0], [0.2, 0.4], 0),
        (metrics.cohen_kappa_score, [1, 1], [1, 1], np.nan),
        (metrics.r2_score, [1], [1], np.nan),
    ],
)
def test_an_undefined_score_warns(score, truth, answers, expected):
    with pytest.warns(UndefinedMetricWarning, match=score.__name__):
        np.testing.assert_equal(score(truth, answers), expected)


def test_the_least_cost_decision_costs_least(random):
    chances, costs = random.dirichlet(np.ones(3), 5000), [[0, 1, 1], [8, 0, 1], [1, 3, 0]]
    names = np.array(["z", "a", "m"])
    truth = names[random.multinomial(1, chances).argmax(1)]
    chosen = metrics.least_cost_decision(chances, costs, labels=names)
    assert (chosen == names[(chances @ costs).argmin(1)]).all()
    cost = metrics.expected_cost(truth, chosen, costs, labels=names)
    assert cost == (reference.confusion_matrix(truth, chosen, labels=names) * costs).sum() / 5000
    assert cost < 0.7 * metrics.expected_cost(truth, names[chances.argmax(1)], costs, labels=names)


def test_scores_by_group(random):
    table = pd.DataFrame(random.integers(2, size=(ROWS, 4)), columns=["y", "guess", "a", "b"])
    table = table.assign(b=table.b.map({0: "x", 1: "y"}), w=random.random(ROWS))[::-1]
    found = metrics.by_group(
        metrics.f1_score,
        table.y,
        table.guess,
        table[["a", "b"]],
        sample_weight=table.w,
        pos_label=0,
    )
    assert list(found) == [(0, "x"), (0, "y"), (1, "x"), (1, "y")]
    for key, part in table.groupby(["a", "b"]):
        expected = reference.f1_score(part.y, part.guess, sample_weight=part.w, pos_label=0)
        assert found[key] == (pytest.approx(expected), len(part))


def test_a_scorer_tells_two_labels_from_two_classes(random):
    X = random.normal(size=(ROWS, 2))
    model = MLPClassifier(max_iter=2).fit(X, X > 0)
    expected = reference.roc_auc_score(X > 0, model.predict_proba(X))
    assert metrics.get_scorer("roc_auc")(model, X, X > 0) == pytest.approx(expected)


def test_every_named_scorer(random):
    from sklearn.linear_model import LogisticRegression

    X = random.normal(size=(ROWS, 2))
    y = 1 + (X[:, 0] > random.normal(size=ROWS))
    model = LogisticRegression().fit(X, y)
    for name in metrics.get_scorer_names():
        if not name.endswith("_samples"):
            scorer = pickle.loads(pickle.dumps(metrics.get_scorer(name)))
            assert scorer(model, X, y) == pytest.approx(reference.get_scorer(name)(model, X, y)), (
                name
            )
    with pytest.raises(ValueError, match=r"one of accuracy, .* but is 'mse'"):
        metrics.get_scorer("mse")


@pytest.mark.parametrize(
    ("score", "truth", "answers", "message"),
    [
        (metrics.accuracy_score, [1, 2], [1], r"y_pred must have shape \(2,\)"),
        (metrics.accuracy_score, [], [], "y_true must have shape"),
        (metrics.accuracy_score, [1, 0], [0.9, 0.2], "continuous"),
        (metrics.accuracy_score, [1, 0], [[0, 1], [1, 0]], "like y_true"),
        (metrics.accuracy_score, [1, 0], ["1", "0"], "all strings or all numbers"),
        (metrics.accuracy_score, ["a", None], ["a", "b"], "none missing"),
        (metrics.f1_score, [0, 1, 2], [0, 1, 2], "choose average"),
        (metrics.f1_score, ["a", "b"], ["a", "b"], "pos_label must be one of"),
        (metrics.log_loss, [1, 1], [[0.5, 0.5]] * 2, "pass labels"),
        (metrics.log_loss, [0, 1], [[-1, 2]] * 2, "from 0 to 1"),
        (metrics.roc_auc_score, [0, 1], [[0.5, 0.5]] * 2, r"y_score\[:, 1\]"),
        (metrics.roc_auc_score, [0, 1, 2], np.eye(3), "multi_class must be"),
        (metrics.roc_auc_score, [0, 1], [0, np.nan], "NaN"),
        (metrics.roc_curve, ["a", "b"], [0, 1], "pos_label must say"),
        (metrics.auc, [0, 2, 1], [0, 1, 1], "only rise or only fall"),
        (metrics.mean_squared_error, [0, 1], [[0, 1]] * 2, "like y_true"),
        (metrics.mean_squared_log_error, [0, 1], [0, -1], "y_pred must be above -1"),
    ],
)
def test_bad_input(score, truth, answers, message):
    with pytest.raises(ValueError, match=f"{score.__name__}: .*{message}"):
        score(truth, answers)
