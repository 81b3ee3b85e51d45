import os

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.model_selection as reference
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info

import emery
from emery import metrics
from emery import model_selection as ours
from emery.exceptions import FitFailedWarning
from emery.neighbors import KNeighborsClassifier
from tests.helpers import round_trip

pytestmark = pytest.mark.filterwarnings("error:.*(scoring|fitting) failed")

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice([2, 0, 1], 83, p=[0.5, 0.3, 0.2])
X = RANDOM.normal(size=(83, 3)) + Y[:, None]
GROUPS = RANDOM.integers(11, size=83)
WEIGHTS = RANDOM.random(83)


def both(name, *arguments, **options):
    return [getattr(module, name)(*arguments, **options) for module in (ours, reference)]


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"n_splits": 4}) for name in ("KFold", "StratifiedKFold", "GroupKFold")),
        *(
            (name, {"shuffle": True, "random_state": 1})
            for name in ("KFold", "StratifiedKFold", "GroupKFold")
        ),
        ("ShuffleSplit", {"train_size": 0.5, "test_size": 9, "random_state": 1}),
        ("LeaveOneOut", {}),
    ],
)
def test_splitters_give_scikit_learns_splits(name, options):
    splitters = both(name, **options)
    assert_equal(*(list(splitter.split(X, Y, GROUPS)) for splitter in splitters))
    assert_equal(*(splitter.get_n_splits(X) for splitter in splitters))
    assert repr(round_trip(splitters[0])) == repr(splitters[1])


@pytest.mark.parametrize(
    "sizes", [{}, {"test_size": 0.3}, {"train_size": 0.3}, {"test_size": 5, "train_size": 9}]
)
def test_train_test_split_gives_scikit_learns_parts(sizes):
    assert_equal(*both("train_test_split", X, Y, random_state=42, **sizes))
    assert_equal(*both("train_test_split", X, Y, shuffle=False, **sizes))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array, emery.tensor, list])
def test_parts_keep_their_container(form):
    whole = form(X)
    train, _, rows, _ = ours.train_test_split(whole, range(83))
    assert type(train) is type(whole)
    assert_array_equal(train.toarray() if sparse.issparse(train) else np.asarray(train), X[rows])
    assert_equal(*(ours.cross_val_score(KNeighborsClassifier(), data, Y) for data in (whole, X)))


@pytest.mark.parametrize("seed", range(20))
def test_stratified_parts_are_a_partition_in_proportion(seed):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(6).repeat(random.integers(5, 60, 6)))
    parts = ours.train_val_test_split(np.arange(len(labels)), stratify=labels, random_state=seed)
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(len(labels)))
    assert len(parts[1]) == len(parts[2]) == np.ceil(0.2 * len(labels))
    for part in parts:
        fair = np.bincount(labels) * len(part) / len(labels)
        assert abs(np.bincount(labels[part], minlength=6) - fair).max() < 1.5


def test_every_class_keeps_a_training_row():
    labels = np.array([0] * 20 + [1, 2, 3, 3])
    for train, test in ours.StratifiedShuffleSplit(test_size=15, train_size=4).split(
        labels, labels
    ):
        assert sorted(labels[train]) == [0, 1, 2, 3]
        assert len({*test} - {*train}) == 15


def test_cross_validation_equals_scikit_learns():
    options = {"scoring": ["f1_macro", "neg_log_loss"], "params": {"sample_weight": WEIGHTS}}
    found, expected = both(
        "cross_validate", LogisticRegression(), X, Y, return_train_score=True, **options
    )
    assert list(found) == list(expected)
    for name in list(found)[2:]:
        assert_allclose(found[name], expected[name])
    assert_allclose(*both("cross_val_score", Ridge(), X, Y, cv=ours.GroupKFold(), groups=GROUPS))
    assert_allclose(*both("cross_val_predict", LogisticRegression(), X, Y, method="predict_proba"))
    assert_allclose(
        *both("validation_curve", Ridge(), X, Y, param_name="alpha", param_range=[1, 99])
    )
    assert_equal(
        *both(
            "learning_curve", Ridge(), X, Y, shuffle=True, random_state=0, scoring="neg_max_error"
        )
    )


def test_precomputed_distances_are_cut_both_ways():
    given = KNeighborsClassifier(metric="precomputed")
    scores = ours.cross_val_score(given, metrics.pairwise_distances(X), Y)
    assert_equal(scores, ours.cross_val_score(KNeighborsClassifier(), X, Y))


def test_a_class_that_a_fit_never_saw_has_no_probability():
    order = Y.argsort()
    with pytest.warns(RuntimeWarning, match="only 2 of the 3"):
        found, expected = both(
            "cross_val_predict",
            LogisticRegression(),
            X[order],
            Y[order],
            cv=ours.KFold(2),
            method="predict_proba",
        )
    assert_allclose(found, expected)


def test_a_search_equals_scikit_learns():
    grid = [{"C": [0.001, 1, 1]}, {"class_weight": ["balanced", None], "C": [0.01]}]
    options = {"scoring": {"a": "accuracy", "b": "roc_auc_ovr"}, "refit": "a", "cv": 3}
    found, expected = (
        search.fit(X, Y, sample_weight=WEIGHTS)
        for search in both(
            "GridSearchCV", LogisticRegression(), grid, return_train_score=True, **options
        )
    )
    tables = [
        pd.DataFrame(search.cv_results_).filter(regex="^(?!.*time)") for search in (found, expected)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert (found.best_params_, found.best_index_) == (expected.best_params_, expected.best_index_)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    assert found.score(X, Y) == expected.score(X, Y)
    assert not hasattr(found, "transform")


def test_searches_nest_and_take_pipelines():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    searches = both("GridSearchCV", pipeline, {"kneighborsclassifier__n_neighbors": [1, 9]}, cv=2)
    assert_allclose(
        ours.cross_val_score(searches[1], X, Y), reference.cross_val_score(searches[0], X, Y)
    )


def test_a_search_is_saved_with_its_splitter_scorer_and_distribution():
    search = ours.RandomizedSearchCV(
        KNeighborsClassifier(),
        {"n_neighbors": stats.randint(1, 20), "weights": ["uniform", "distance"]},
        scoring=metrics.make_scorer(metrics.f1_score, average="macro"),
        cv=ours.StratifiedKFold(3, shuffle=True, random_state=0),
        random_state=0,
    ).fit(X, Y)
    loaded = round_trip(search)
    assert loaded.score(X, Y) == search.score(X, Y)
    pd.testing.assert_frame_equal(
        pd.DataFrame(loaded.cv_results_), pd.DataFrame(search.cv_results_)
    )
    assert loaded.fit(X, Y).cv_results_["params"] == search.cv_results_["params"]


def test_failed_fits_are_reported_and_rank_last():
    search = ours.GridSearchCV(Ridge(), {"alpha": [-1, 1, -2]}, cv=2)
    with pytest.warns(FitFailedWarning, match=r"(?s)4 of 6 fits.*2 x InvalidParameterError"):
        assert search.fit(X, Y).cv_results_["rank_test_score"].tolist() == [2, 1, 2]
    with pytest.raises(ValueError, match="'alpha' parameter"):
        search.set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="all the 5 fits failed"):
        ours.cross_val_score(KNeighborsClassifier(0), X, Y)


def test_sampling_from_a_huge_grid():
    grid = {name: range(100) for name in "abcdefgh"}
    drawn = list(ours.ParameterSampler(grid, 50, random_state=0))
    assert len({str(settings) for settings in drawn}) == 50
    small = ours.ParameterGrid([{"b": [1, 2], "a": "x y z".split()}, {}])
    assert (
        [small[i] for i in range(len(small))]
        == list(small)
        == list(reference.ParameterGrid(small.param_grid))
    )


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_share_the_cores(backend, monkeypatch):
    def describe_worker(model, X, y):
        pools = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return {"threads": max(emery.get_num_threads(), *pools), "process": os.getpid()}

    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    before = emery.get_num_threads()
    with joblib.parallel_config(backend):
        found = ours.cross_validate(KNeighborsClassifier(), X, Y, scoring=describe_worker, n_jobs=2)
    assert set(found["test_threads"]) == {max(1, before // 2)}
    assert (os.getpid() in found["test_process"]) == (backend == "threading")
    assert emery.get_num_threads() == before


def test_progress(capsys):
    ours.cross_val_score(KNeighborsClassifier(), X, Y, cv=2, verbose=1)
    assert capsys.readouterr() == ("", "cross_val_score: 1/2 fits\ncross_val_score: 2/2 fits\n")


@pytest.mark.parametrize("tree", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_depth_trades_bias_for_variance(tree):
    X, y = emery.datasets.make_moons(400, noise=0.2, random_state=0)
    data = X[:200], y[:200], X[200:], y[200:]
    stump, deep = (
        ours.bias_variance(
            tree(max_depth=depth, random_state=0), *data, n_rounds=20, random_state=0
        )
        for depth in (1, None)
    )
    assert stump.bias > 2 * deep.bias
    assert 0 < deep.variance < deep.loss <= deep.bias + deep.variance + 1e-12


def test_the_variance_of_a_bootstrapped_mean():
    blank = np.zeros((83, 1))
    parts = ours.bias_variance(
        DecisionTreeRegressor(), blank, Y, blank, Y, n_rounds=400, random_state=0
    )
    assert parts.variance == pytest.approx(Y.var() / 83, rel=0.2)
    assert parts.bias == pytest.approx(Y.var(), rel=1e-3)
    assert parts.loss == pytest.approx(parts.bias + parts.variance)


@pytest.mark.parametrize(
    ("scores", "options", "verdict"),
    [
        ((0.5, 0.6, 0.58), {}, "underfitting"),
        ((0.5, 1.0, 0.8), {}, "overfitting"),
        ((0.5, 0.97, 0.95), {}, "good fit"),
        ((0.5, 0.8, 0.79), {"target": 0.82}, "good fit"),
        ((-900, -10, -400), {}, "overfitting"),
        ((900, 800, 810), {"greater_is_better": False}, "underfitting"),
    ],
)
def test_diagnoses(scores, options, verdict):
    assert ours.diagnose(*scores, **options).verdict == verdict


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.train_test_split(X, Y[1:]), "inconsistent numbers"),
        (lambda: ours.train_test_split(X, test_size=1.5), "test_size must be"),
        (lambda: ours.train_test_split(X, test_size=0.6, train_size=0.6), "train_size must give"),
        (lambda: ours.train_val_test_split(X, val_size=0.5, test_size=0.5), "none for training"),
        (lambda: ours.train_test_split(X, stratify=X[:, 0]), "not continuous"),
        (lambda: ours.KFold(random_state=0), "unless shuffle"),
        (lambda: list(ours.KFold(99).split(X)), "n_samples=83"),
        (lambda: list(ours.GroupKFold().split(X)), "needs groups"),
        (lambda: ours.cross_val_predict(Ridge(), X, Y, cv=ours.ShuffleSplit()), "exactly once"),
        (lambda: ours.GridSearchCV(Ridge(), {}, scoring=["r2"]).fit(X, Y), "refit must be"),
        (lambda: ours.diagnose(1, 1, 1), "better than the baseline"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("scoring", [lambda scorer: scorer, lambda scorer: {"score": scorer}])
def test_weights_reach_our_scorers_in_either_librarys_search(scoring):
    def best(module, scorer):
        search = module.GridSearchCV(Ridge(), {"alpha": [1]}, scoring=scorer, refit="score")
        return search.fit(X, Y, sample_weight=WEIGHTS).best_score_

    for module in (ours, reference):
        assert_allclose(best(module, scoring(metrics.get_scorer("r2"))), best(reference, "r2"))


@pytest.mark.parametrize("bins", [pd.qcut(X[:, 0], 4), GROUPS % 4 / 2])
def test_intervals_and_fractions_are_groups(bins):
    codes = np.unique(bins, return_inverse=True)[1]
    for split in (
        lambda by: ours.train_test_split(GROUPS, stratify=by, random_state=0),
        lambda by: list(ours.GroupKFold(2).split(X, groups=by)),
    ):
        assert_equal(split(bins), split(codes))
    scores = metrics.by_group(metrics.accuracy_score, Y, Y, bins)
    assert {key: size for key, (_, size) in scores.items()} == dict(pd.Series(bins).value_counts())


@pytest.mark.parametrize(
    ("strata", "message"),
    [
        (X[:, 0], "not continuous"),
        (np.where(Y, 0.5, np.nan), "missing values"),
        (pd.Series(["a", "b", None]).take(Y), r"none missing, but holds \[.*nan"),
        (pd.cut(X[:, 0], [0, 1, 2]), "none missing"),
    ],
)
def test_strata_are_neither_continuous_nor_missing(strata, message):
    with pytest.raises(ValueError, match=message):
        ours.train_test_split(X, stratify=strata)


@pytest.mark.parametrize("labels", [2, 3])
def test_probabilities_of_several_labels_are_scored(labels):
    marks = (X[:, :labels] > 1).astype(int)
    scores = both("cross_val_score", KNeighborsClassifier(), X, marks, cv=2, scoring="roc_auc")
    assert_allclose(*scores, equal_nan=False)


def test_a_metric_is_not_taken_for_a_scorer():
    with pytest.raises(ValueError, match=r"pass make_scorer\(r2_score\)"):
        ours.cross_val_score(Ridge(), X, Y, scoring=metrics.r2_score)
