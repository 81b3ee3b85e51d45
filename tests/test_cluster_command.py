import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

from emery.cli import main
from emery.modelling import _clusters, cluster

GROUPS = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [60, 40, 20]))


def blobs():
    random = np.random.default_rng(1)
    x, y = np.array([[0, 0], [9, 0], [0, 9]])[GROUPS].T + random.normal(size=(2, len(GROUPS)))
    return pd.DataFrame({"grams": 1e9 + 1000 * x, "metres": 1e-9 * y})


def test_k_and_the_clusters_do_not_depend_on_units():
    table = blobs()
    found = cluster(table)
    np.testing.assert_array_equal(found.labels, GROUPS)
    assert list(found.silhouettes) == list(range(2, 11))
    expected = silhouette_score((table - table.mean()) / table.std(), GROUPS)
    assert found.silhouettes[3] == pytest.approx(expected, abs=1e-5)
    for label, name in (1, "grams"), (2, "metres"):
        means = table[name][label == GROUPS].mean(), table[name][label != GROUPS].mean()
        assert found.clusters[label].contrasts[0] == (name, "mean", *means)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("category", ["oak", "elm", None], ("share of (missing)", 1, 0)),
        (
            "date",
            ["2020-01-01", "2021-01-01", "2024-05-06"],
            ("mean date", "2024-05-06", "2020-05-26"),
        ),
        ("text", ["the red fox", "the old sea", "the prize"], ("share with any of prize", 1, 0)),
    ],
)
def test_each_kind_of_column_is_described_in_its_own_terms(kind, values, expected):
    found = cluster(pd.DataFrame({"it": np.array(values)[GROUPS]}), kinds={"it": kind})
    np.testing.assert_array_equal(found.labels, GROUPS)
    assert found.clusters[2].contrasts == [("it", *expected)]


def test_a_large_table_is_sampled_and_every_row_labelled(monkeypatch):
    monkeypatch.setattr(_clusters, "_FITTED_ROWS", 60)
    monkeypatch.setattr(_clusters, "_SILHOUETTE_ROWS", 30)
    found = cluster(blobs())
    np.testing.assert_array_equal(found.labels, GROUPS)
    assert sum("sample" in note for note in found.notes) == 2


def test_the_command_writes_each_row_with_its_cluster(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = blobs().assign(id=range(120), cluster="old", flag=[1, None] * 60, noise=[0, 5] * 60)
    table.loc[np.flatnonzero(GROUPS == 0)[0], "grams"] = np.nan
    table.to_csv("in.csv", sep=";", decimal=",", index=False)
    assert main(["cluster", "in.csv", "--ignore", "noise", "-o", "out.csv"]) == 0
    assert "Cluster 2: 20 rows (17%)" in capsys.readouterr().out
    written = pd.read_csv("out.csv")
    assert (written.id.tolist(), written.new_cluster.tolist()) == (list(range(120)), list(GROUPS))
    assert main(["cluster", "in.csv", "-k", "2", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["k"], list(summary["silhouettes"])) == (2, ["2"])
    assert [c["name"] for c in summary["columns"] if c["used"]] == ["grams", "metres", "noise"]
    assert main(["cluster", "in.csv", "-o", "in.csv"]) == 1
    assert "one of the data's files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("values", "k", "cause"),
    [
        ([1, 1, 1], None, "no column is left"),
        ([1, 1, 5, 5], 3, "4 rows, of which 2 differ"),
        ([1, 5], None, "and one more"),
        ([1, 5, 7], 1, "k must be"),
    ],
)
def test_tables_that_cannot_be_clustered(values, k, cause):
    with pytest.raises(ValueError, match=cause):
        cluster(pd.DataFrame({"size": values}), k)
