"""The HTML report holds the results, stands alone, and keeps users' text as text."""

import base64
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from emery import cli, modelling
from emery.modelling._report import ColumnChoice, Outcomes, Subgroup, Trial
from emery.modelling._scores import make_report

MARKUP = '<b x="1">$&{0}$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures, self.attributes = set(), [], {}, set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.attributes.update(attributes)
        if "src" in attributes:
            kind, encoded = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            svg = ElementTree.fromstring(base64.b64decode(encoded))
            self.pictures[attributes["alt"]] = list(svg.itertext())

    def handle_data(self, text):
        self.texts.append(text)


def report_of(task, outcomes):
    return make_report(task, "linear", dict.fromkeys(["train", "validation", "test"], outcomes), 0)


def written(report, folder):
    modelling.write_report(report, folder / "report.html")
    return Page(folder / "report.html")


def test_users_text_stays_text(tmp_path):
    classes = np.array([MARKUP, "_日本\x01"])
    report = report_of("classification", Outcomes(classes, classes, np.eye(2), classes))
    report = report._replace(
        target=MARKUP,
        columns=[ColumnChoice(MARKUP, "number", True, MARKUP, 1234)],
        comparison=[Trial("linear", {"C": MARKUP}, report.validation, 0.25, True)],
        subgroups=[Subgroup(MARKUP, MARKUP, 2, report.test)],
        notes=[MARKUP],
        warnings=[MARKUP],
    )
    with matplotlib.rc_context({"text.usetex": True}):
        page = written(report, tmp_path)
    assert not page.tags & {"b", "script", "link"}
    assert not page.attributes & {"x", "href"}
    assert page.texts.count(MARKUP) == 5
    assert {"linear (chosen)", "0.25", f"Test scores by {MARKUP}"} <= set(page.texts)
    assert MARKUP in page.pictures["Confusion matrix"]


def test_regression_shows_small_errors_and_is_reproducible(tmp_path):
    truth = np.arange(20) * 1e-6
    report = report_of("regression", Outcomes(truth, truth + 2e-7))
    page = written(report, tmp_path)
    assert list(page.pictures) == ["Residuals", "The target"]
    assert "2.000e-07" in page.texts
    modelling.write_report(report, tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


@pytest.mark.parametrize("truth", [["a", "a"], ["a", "unseen"]])
def test_curves_are_left_out_when_the_test_rows_lack_the_class(truth, tmp_path):
    classes = np.array(["a", "b"])
    report = report_of("classification", Outcomes(classes, classes, np.eye(2), classes))
    report = report._replace(outcomes=report.outcomes._replace(truth=np.array(truth)))
    assert list(written(report, tmp_path).pictures) == ["Confusion matrix"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{i * 7 % 61 + 0.5},{'ab'[i * 7 % 61 > 30]}\n" for i in range(60))
    (tmp_path / "data.csv").write_text(f"size,kind\n{rows}")
    return tmp_path / "data.csv"


def test_the_command_writes_what_it_prints(table, capsys):
    arguments = "train data.csv --target kind --model linear --report page.html"
    assert cli.main(arguments.split()) == 0
    page, printed = Page(table.with_name("page.html")), capsys.readouterr().out.splitlines()
    assert next(line for line in printed if "95% interval" in line) in page.texts
    assert {"Predicting kind in data.csv", "size"} <= set(page.texts)
    assert list(page.pictures) == ["Confusion matrix", "ROC curve", "Precision and recall"]


def test_a_network_has_its_history(tmp_path):
    report, _ = modelling.train("iris", epochs=3, report=tmp_path / "page.html")
    assert f"best epoch ({report.best_epoch})" in Page(tmp_path / "page.html").pictures["Training"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("./data.csv", "one of the data's files"),
        ("./model", "a file each"),
        ("absent/page.html", "No such file"),
        ("page.html", "pip install matplotlib"),
    ],
)
def test_a_report_that_cannot_be_written_stops_the_training(table, monkeypatch, path, message):
    before = table.read_bytes()
    if "matplotlib" in message:
        monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises((ValueError, OSError, ImportError), match=message):
        modelling.train(table, target="no such column", output="model", report=path)
    assert list(table.parent.iterdir()) == [table]
    assert table.read_bytes() == before


def test_a_failure_leaves_the_earlier_page(tmp_path):
    report = report_of("regression", Outcomes(np.arange(3.0), np.ones(3)))
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(ValueError, match="finite"):
        written(report._replace(outcomes=Outcomes(np.ones(1), np.full(1, np.nan))), tmp_path)
    assert (tmp_path / "report.html").read_text() == "earlier"
