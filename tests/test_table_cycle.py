import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import metrics

import emery
from emery import modelling
from emery.cli import main
from emery.modelling._leaks import _as_a_tree_predicts
from emery.modelling._scores import _diagnose
from emery.modelling._split import join_units, split_units
from tests.helpers import round_trip


def shop(rows=300, seed=0):
    """Sales whose price follows from the size and the town."""
    random = np.random.default_rng(seed)
    size, town = random.normal(size=rows).round(3), random.choice(["Ayr", "Bath", "Cork"], rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1000,
            "size": size,
            "town": town,
            "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(50, size=rows)),
            "sold": pd.Timestamp("2020-01-13") + pd.to_timedelta(np.arange(rows) % 90, "D"),
            "shop": "ours",
            "price": 3 * size + 4 * (town == "Bath") + random.normal(0, 0.3, rows),
        }
    )


def graded(names=("low", "mid", "high"), **options):
    table = shop(**options)
    return table.assign(price=np.array(names)[np.digitize(table["price"], [-0.5, 3])])


def train(table, model="linear", **options):
    return modelling.train(table, model, target="price", **options)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graded().to_csv("shop.csv", index=False)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_regression_agrees_with_scikit_learns_scores():
    table = shop()
    report, model = train(table, None)
    assert report.task == "regression" and report.test["r2"] > 0.97
    assert {trial.model for trial in report.comparison} == {"linear", "boosting", "forest"}
    best = min(report.comparison, key=lambda trial: trial.validation["rmse"])
    assert best.chosen and best.validation == pytest.approx(report.validation)
    assert [each.name for each in report.columns if not each.used] == ["id", "shop", "price"]
    test = table.iloc[report.test_rows]
    assert report.test["r2"] == pytest.approx(metrics.r2_score(test["price"], model.predict(test)))
    assert report.interval[0] < report.test["r2"] < report.interval[1] < 1
    assert abs(report.baseline["r2"]) < 0.2 and report.diagnosis["verdict"] == "good fit"
    assert not report.warnings


@pytest.mark.parametrize("name", ["linear", "boosting", "forest"])
def test_each_classifier_is_saved_and_copes_with_new_rows(name):
    table = graded()
    report, model = train(table, name)
    test, loaded = table.iloc[report.test_rows], round_trip(model)
    truth, probabilities = test["price"], loaded.predict_proba(test.iloc[:, ::-1])
    assert report.model == name and report.test["accuracy"] > 0.8
    assert report.test == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, loaded.predict(test)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, loaded.predict(test)),
            "log_loss": metrics.log_loss(truth, probabilities),
        }
    )
    wilson = binomtest(round(60 * report.test["accuracy"]), 60).proportion_ci(method="wilson")
    assert_allclose(report.interval, wilson, atol=0.04)
    strange = test.drop(columns=["price", "id"]).assign(town="Derry", size=np.nan, sold=pd.NaT)
    assert_allclose(loaded.predict_proba(strange).sum(axis=1), np.ones(60), rtol=1e-6)


def test_ordinal_targets():
    order = ["low", "mid", "high"]
    report, model = train(graded(), "ordinal", order=order)
    assert (report.task, report.classes) == ("ordinal", order)
    assert isinstance(round_trip(model).estimator, emery.neural_network.OrdinalClassifier)
    truth, predicted = ([order.index(x) for x in labels] for labels in report.outcomes[:2])
    steps = metrics.mean_absolute_error(truth, predicted)
    assert report.test["mean_steps_off"] == pytest.approx(steps) and steps < 0.2
    assert train(graded((1, 5, 10)), task="ordinal")[0].classes == [1, 5, 10]
    assert train(graded((1, 5, 10)))[0].task == "classification"


def test_texts():
    random = np.random.default_rng(0)
    moods = random.choice(["good", "awful"], 100)
    texts = [f"item {random.integers(1000)} was {mood} today" for mood in moods]
    report, model = train(pd.DataFrame({"review": texts, "price": moods}), None)
    assert report.test["accuracy"] == 1 and report.interval[0] < 0.9
    new = pd.DataFrame({"review": ["just awful", None, "so good"]})
    assert round_trip(model).predict(new)[::2].tolist() == ["awful", "good"]


def test_test_rows_do_not_reach_the_model():
    table = shop()
    report, model = train(table)
    changed = table.copy()
    changed.loc[report.test_rows, ["size", "town", "price"]] = 1e6, "Derry", -1e6
    changed.loc[report.test_rows, "age"] = np.arange(60) * 100.0
    assert_array_equal(train(changed)[1].predict(table), model.predict(table))


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_and_groups_stay_on_one_side(seed):
    table = pd.concat([shop(100), shop(100)[:50]], ignore_index=True).assign(id=np.arange(150))
    tested = np.isin(range(150), train(table, seed=seed)[0].test_rows)
    assert_array_equal(tested[:50], tested[100:])
    table = graded().assign(street=np.arange(300) % 23)
    report, model = train(table, group="street", seed=seed)
    streets = set(table["street"][report.test_rows])
    assert table["street"].isin(streets).sum() == report.rows["test"]
    assert "street" not in model.inputs


def test_identifiers_part_only_rows_that_agree_by_chance():
    copies = pd.concat([shop(60)] * 3, ignore_index=True).assign(id=np.arange(180))
    tested = np.isin(range(180), train(copies)[0].test_rows).reshape(3, 60)
    assert (tested == tested[0]).all()
    survey = graded()[["id", "town", "price"]]
    assert train(survey)[0].rows["test"] == 60
    report, _ = train(survey.drop(columns="id"))
    assert "column of identifiers" in report.notes[1] and "are rough" in " ".join(report.warnings)


def test_units_are_joined_by_chains_and_never_split():
    units = join_units(np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 3]))
    assert units.tolist() == [0, 0, 0, 0, 1]
    units = np.arange(200) % 40
    parts = split_units(units, units % 2, {"validation": 0.2, "test": 0.2}, seed=0)
    assert [len(set(units[rows])) for rows in parts.values()] == [24, 8, 8]


@pytest.mark.parametrize("table", [shop(), graded()], ids=["numbers", "labels"])
def test_a_column_that_gives_the_target_away(table):
    table = table.assign(bill=table["price"] * 2)
    (warning,) = train(table)[0].warnings
    assert warning.startswith("'bill' alone")
    assert not train(table, ignore="bill")[0].warnings


def test_subgroups_and_rows_without_a_target():
    table = graded()
    table.loc[:9, "price"] = None
    report, model = train(table, by=["town", "size"])
    assert sum(report.rows.values()) == 290 and "lack of a target: 10" in report.notes[1]
    bath = table.iloc[report.test_rows].query("town == 'Bath'")
    assert report.subgroups[1][:3] == ("town", "Bath", len(bath))
    assert report.subgroups[1].scores == pytest.approx(model.apply(bath)[1])
    assert sum(each.rows for each in report.subgroups[3:]) == report.rows["test"]


def test_the_time_limit_leaves_one_model():
    report, _ = train(shop(), None, time_limit=1e-9)
    assert len(report.comparison) == 1 and "cut the search short" in report.notes[-1]
    assert train(shop(), "boosting", time_limit=1e-9)[1].estimator.n_iter_ == 30


def test_a_new_process_reproduces_the_scores(run):
    report, _ = train("shop.csv", "boosting", output="model")
    graded().iloc[report.test_rows, ::-1].to_csv("test.csv", sep=";", decimal=",", index=False)
    line = [sys.executable, "-m", "emery", "predict", "model", "test.csv", "--json"]
    environment = {"PYTHONPATH": emery.__path__[0] + "/..", "EMERY_ISA": emery._core.active_isa()}
    answer = json.loads(subprocess.run(line, capture_output=True, env=environment).stdout)
    assert answer["scores"] == report.test
    assert answer["predictions"] == report.outcomes.predicted.tolist()


def test_the_commands(run):
    status, out, _ = run("train shop.csv --target Price --model linear --by town -o model")
    assert status == 0
    for expected in ("left out", "* linear", "95% interval", "Diagnosis", "town = Bath"):
        assert expected in out
    printed = pd.read_csv(io.StringIO(run("predict model shop.csv")[1]))
    assert list(printed) == ["prediction", *(f"probability_{x}" for x in ("high", "low", "mid"))]
    assert (printed["prediction"] == graded()["price"]).mean() > 0.9
    assert run("predict model shop.csv -o out.csv")[0] == 0
    assert pd.read_csv("out.csv").equals(printed)
    assert run("predict model out.csv -o model")[0] == run("predict model model -o out.csv")[0] == 1
    assert pd.read_csv("out.csv").equals(printed) and emery.load("model").task == "classification"


def test_a_file_without_a_header(run):
    table = graded()[["price", "size", "town"]]
    table.to_csv("bare.csv", header=False, index=False)
    table.iloc[:3, 1:].to_csv("new.csv", header=False, index=False)
    line = "train bare.csv --no-header --target 1 --model linear --kind 3=category --json -o model"
    assert json.loads(run(line)[1])["target"] == "column1"
    assert json.loads(run("predict model new.csv --json")[1])["predictions"] == [
        *table["price"][:3]
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("shop.csv", "--target; the table has id, size"),
        ("shop.csv --target prise", "did you mean 'price'"),
        ("shop.csv --target shop", "must vary"),
        ("shop.csv --target sold", "numbers or labels"),
        ("shop.csv --target price --task regression", "must hold numbers"),
        ("shop.csv --target size --task classification", "use --task regression"),
        ("shop.csv --target price --task ordinal", "--order"),
        ("shop.csv --target price --order low,high", "lacks ['mid']"),
        ("shop.csv --target price --group town", "at least 5"),
        ("shop.csv --target price --group price", "cannot be the group"),
        ("shop.csv --target price --model cnn", "model for a table"),
        ("shop.csv --target price --epochs 3", "--time-limit"),
        ("shop.csv --target price --time-limit 0", "time_limit"),
        ("shop.csv --target price --kind town", "like zip=category"),
        ("shop.csv --target price -o ./shop.csv", "one of the data's files"),
        ("iris --target price", "only a table takes target"),
    ],
)
def test_bad_input_gives_one_line(run, line, cause):
    status, out, err = run(f"train {line}")
    assert status != 0 and out == "" and err.count("\n") == 1 and cause in err


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((0.616, 0.895, 0.792, True), "overfitting"),
        ((0.759, 0.89, 0.873, True), "good fit"),
        ((0.0, 0.08, 0.05, True), "underfitting"),
        ((0.64, 0.2, 0.45, False), "overfitting"),
        ((0.64, 0.4, 0.42, False), "good fit"),
    ],
)
def test_noise_in_the_target_is_not_underfitting(scores, verdict):
    assert _diagnose(*scores)["verdict"] == verdict


@pytest.mark.parametrize("name", ["size", "price"])
def test_a_number_too_large_to_square_is_named(name):
    table = shop()
    table.loc[7, name] = -1e200
    with pytest.raises(ValueError, match=rf"'{name}' has -1e\+200 in row 7.*--missing"):
        train(table)


def test_predictions_stay_beside_their_rows_past_a_blank_one(run):
    run("train shop.csv --target price --model linear -o model")
    lines = graded().head(3).to_csv(index=False).splitlines()
    with open("new.csv", "w") as file:
        file.write("\n".join([*lines[:2], ",,,,,,", *lines[2:]]))
    status, out, err = run("predict model new.csv")
    assert status == 0
    assert [any(map(str.isalnum, line)) for line in out.splitlines()] == [1, 1, 0, 1, 1]
    assert json.loads(run("predict model new.csv --json")[1])["predictions"][1] is None
    assert "get no prediction: 1, first row 3" in err
    assert "no prediction" not in run("predict model shop.csv")[2]


@pytest.mark.parametrize("tree", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_search_for_leaks_predicts_as_a_tree_does(tree):
    random = np.random.default_rng(0)
    seen, new = random.integers(150, size=(2, 200))
    targets = random.normal(size=200) if "Regressor" in tree else random.integers(3, size=200)
    expected = getattr(emery.tree, tree)().fit(seen[:, None], targets).predict(new[:, None])
    np.testing.assert_allclose(_as_a_tree_predicts(seen, targets, new), expected, atol=1e-6)


def test_a_full_stop_makes_no_new_class():
    table = graded()
    table.loc[:9, "price"] += "."
    assert train(table)[0].test == train(graded())[0].test


def test_an_ignored_column_of_numbers_is_still_banded():
    report, model = train(shop(), by="size", ignore="size")
    assert "size" not in model.inputs
    assert [" to " in group.value for group in report.subgroups] == [True] * 4
