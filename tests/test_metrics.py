import numpy as np
import pytest

from emery import metrics

reference = pytest.importorskip("sklearn.metrics")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("names", [[-1, 3, 9], ["b", "c", "a"], [False, True], [0.0, 1.0]])
def test_scores_equal_scikit_learns(names, weighted):
    random = np.random.default_rng(0)
    truth, guesses = random.choice(names, (2, 60))
    chances = random.dirichlet(np.ones(len(names)), 60)
    chances[0] = np.eye(len(names))[0]
    weights = random.random(60) if weighted else None
    for name, answers, options in [
        ("accuracy_score", guesses, {}),
        ("accuracy_score", guesses, {"normalize": False}),
        ("balanced_accuracy_score", guesses, {}),
        ("balanced_accuracy_score", guesses, {"adjusted": True}),
        ("log_loss", chances, {"labels": sorted(names)}),
        ("log_loss", chances[:, 1] if len(names) == 2 else chances, {"normalize": False}),
    ]:
        ours, theirs = (
            getattr(module, name)(truth, answers, sample_weight=weights, **options)
            for module in (metrics, reference)
        )
        assert ours == pytest.approx(theirs, rel=1e-12)


@pytest.mark.parametrize(
    ("score", "truth", "answers", "message"),
    [
        (metrics.accuracy_score, [1, 2], [1], r"y_pred must have shape \(2,\)"),
        (metrics.accuracy_score, [], [], "y_true must have shape"),
        (metrics.accuracy_score, [1, 0], [0.9, 0.2], "continuous"),
        (metrics.accuracy_score, [1, 0], ["1", "0"], "all strings or all numbers"),
        (metrics.accuracy_score, ["a", None], ["a", "b"], "none missing"),
        (metrics.log_loss, [1, 1], [[0.5, 0.5]] * 2, "pass labels"),
        (metrics.log_loss, [0, 1], [[-1, 2]] * 2, "from 0 to 1"),
    ],
)
def test_bad_input(score, truth, answers, message):
    with pytest.raises(ValueError, match=message):
        score(truth, answers)
