"""The plots hold the right data, whatever the labels and however many the rows."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.cluster.hierarchy
import scipy.sparse
import sklearn.decomposition
import sklearn.metrics
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import emery
from emery import plot
from emery.cluster import AgglomerativeClustering
from emery.neighbors import KNeighborsClassifier
from emery.training import History

AWKWARD = np.array(["$5 to $10", "_private", r"$\frac{$", r"a\$b"])


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def dots(ax):
    return np.asarray(ax.collections[0].get_offsets())


def in_order(points):
    return points[np.lexsort(points.T)]


def test_history_shows_both_curves_and_the_best_epoch(ax):
    history = History(loss=[3, 2, 1], val_loss=[4, 3, 5], val_accuracy=[0.1, 0.2, 0.3])
    history.best_epoch = 2
    assert plot.history(history, ax=ax) is ax
    assert ax.lines[1].get_xydata().tolist() == [[1, 4], [2, 3], [3, 5]]
    assert legend(ax) == ["training", "validation", "best epoch (2)"]
    ax.clear()
    assert legend(plot.history(dict(history), "accuracy", ax=ax)) == ["validation"]


def test_learning_curve_skips_failed_fits(ax):
    plot.learning_curve([5, 9], [[1, 3], [4, 4]], [[np.nan, 1], [2, 4]], ax=ax)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[2, 4], [1, 3]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 4}


def test_confusion_matrix_agrees_with_scikit_learn(ax, random):
    truth, answers = random.choice(["a", "b", "c"], (2, 200))
    order = ["c", "a", "b"]
    plot.confusion_matrix(pd.Series(truth), answers, labels=order, ax=ax)
    counts = sklearn.metrics.confusion_matrix(truth, answers, labels=order)
    assert texts(ax.texts) == [str(count) for count in counts.flat]
    assert_allclose(ax.images[0].get_array(), counts / counts.sum(1, keepdims=True))
    assert texts(ax.get_yticklabels()) == order


def test_confusion_matrix_pools_the_rarest_classes(ax):
    truth = emery.tensor(np.repeat(np.arange(100), np.arange(1, 101)))
    plot.confusion_matrix(truth, truth, ax=ax)
    assert texts(ax.get_yticklabels()) == [*map(str, range(71, 100)), "71 others"]
    assert_array_equal(ax.images[0].get_array(), np.eye(30))


@pytest.mark.parametrize("classes", [2, 4])
def test_curves_agree_with_scikit_learn(classes, random):
    truth, scores = random.integers(classes, size=300), random.random((300, classes)).round(2)
    roc, precision = Figure().subplots(2)
    plot.roc_curve(truth, emery.tensor(scores, requires_grad=True), ax=roc)
    plot.precision_recall_curve(truth, pd.DataFrame(scores), ax=precision)
    drawn = [1] if classes == 2 else range(classes)
    assert len(legend(roc)) == len(legend(precision)) == len(drawn)
    for place, label in enumerate(drawn):
        problem = truth == label, scores[:, label]
        assert_allclose(roc.lines[place].get_data(), sklearn.metrics.roc_curve(*problem)[:2])
        assert f"{sklearn.metrics.roc_auc_score(*problem):.3f}" in legend(roc)[place]
        expected = sklearn.metrics.precision_recall_curve(*problem, drop_intermediate=True)
        assert_allclose(precision.lines[place].get_data(), expected[1::-1])
        area = sklearn.metrics.average_precision_score(*problem)
        assert f"{area:.3f}" in legend(precision)[place]


def test_curves_follow_the_models_classes_and_share_an_axes(ax):
    plot.roc_curve(["a", "c"], [[0, 0, 1], [1, 0, 0]], classes=["c", "b", "a"], ax=ax)
    plot.roc_curve(["a", "c"], [1, 0], name="poor", ax=ax)
    assert legend(ax) == ["c (AUC 1.000)", "a (AUC 1.000)", "poor: c (AUC 0.000)"]


def test_residuals_of_many_rows_are_a_stated_sample(ax):
    predicted = np.arange(50_000.0)
    plot.residuals(3 * predicted, predicted[:, None], ax=ax)
    assert_array_equal(dots(ax)[:, 1], 2 * dots(ax)[:, 0])
    assert ax.get_title("right") == "10,000 of 50,000 rows"


def test_decision_regions_have_the_colour_of_their_class(ax):
    X = pd.DataFrame({"width": [0, 10, 0], "height": [0, 0, 1]})
    y = ["b", "c", "a"]
    plot.decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, ax=ax)
    image = ax.images[0].get_array()
    colours = dict(zip(map(tuple, dots(ax)), ax.collections[0].get_facecolors(), strict=True))
    for point, corner in {(0, 0): (0, 0), (10, 0): (0, -1), (0, 1): (-1, 0)}.items():
        assert_array_equal(image[corner][:3], colours[point][:3])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")


def test_decision_regions_of_a_network(ax):
    plot.decision_regions(lambda x: x[:, 0], emery.tensor([[-1.0, 0.0], [1.0, 1.0]]), ax=ax)
    row = ax.images[0].get_array()[0]
    assert np.diff(row, axis=0).any(axis=1).nonzero()[0].tolist() == [len(row) // 2 - 1]
    assert legend(ax) == ["0", "1"]


def test_pairs_show_each_pair_and_count_known_values(ax, random):
    X = random.normal(size=(40, 3))
    X[0, 0] = np.nan
    panels = plot.pairs(X, np.arange(40) % 2, ax=ax).child_axes
    assert_array_equal(in_order(dots(panels[4])), in_order(X[:, 1:]))
    assert [steps.get_data().values.sum() for steps in panels[0].patches] == [19, 20]


def test_pairs_of_columns_that_are_constant_but_for_rounding(ax):
    panels = plot.pairs([[0.3, 1e18], [0.1 + 0.2, 1e18]], ax=ax).child_axes
    assert [panel.patches[0].get_data().values.sum() for panel in panels[::2]] == [2, 2]


def test_projection_agrees_with_scikit_learn(ax, random):
    X = random.normal(size=(60, 5)) * [5, 3, 1, 1, 1]
    plot.projection(X, np.arange(60) % 12, ax=ax)
    expected = sklearn.decomposition.PCA(2).fit_transform(X)
    assert_allclose(in_order(abs(dots(ax))), in_order(abs(expected)), atol=1e-9)
    assert legend(ax) == [*map(str, range(10)), "2 others"]


def test_projection_of_a_sparse_matrix_coloured_by_amounts(ax, random):
    amounts = random.random(30)
    plot.projection(scipy.sparse.csr_array(random.random((30, 6))), amounts, ax=ax)
    assert_array_equal(np.sort(ax.collections[0].get_array()), np.sort(amounts))


@pytest.mark.parametrize("rows", [12, 200])
def test_dendrogram_agrees_with_scipy(rows, ax, random):
    X = random.normal(size=(rows, 2))
    plot.dendrogram(AgglomerativeClustering(compute_distances=True).fit(X), ax=ax)
    tree = scipy.cluster.hierarchy.linkage(X, "ward")
    expected = scipy.cluster.hierarchy.dendrogram(tree, 30, "lastp", no_plot=True)
    leaves = [f"{name[1:-1]} rows" if "(" in name else name for name in expected["ivl"]]
    assert texts(ax.get_yticklabels()) == leaves
    heights = np.array([line.get_xdata()[1] for line in ax.lines])
    assert_allclose(heights, tree[-len(leaves) + 1 :, 2])


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.confusion_matrix(AWKWARD, AWKWARD, ax=ax),
        lambda ax: plot.roc_curve(AWKWARD, np.eye(4), ax=ax),
        lambda ax: plot.projection(np.eye(4), AWKWARD, ax=ax),
        lambda ax: plot.pairs(pd.DataFrame(np.eye(4), columns=AWKWARD), ax=ax),
    ],
)
def test_users_text_is_shown_as_it_is(draw, ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(ax).figure.savefig(picture := io.BytesIO(), format="svg")
    shown = "".join(ElementTree.fromstring(picture.getvalue()).itertext())
    assert all(label in shown for label in AWKWARD)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.history({"loss": [1]}, "f1"), "no 'f1' among"),
        (lambda: plot.learning_curve([1, 2], [1], [1]), "one row for each size"),
        (lambda: plot.confusion_matrix(["a"], [1]), "both be strings or both numbers"),
        (lambda: plot.roc_curve([1, 1], [0.2, 0.3]), "two classes or more"),
        (lambda: plot.roc_curve([0, 1, 2], [0.2, 0.3, 0.4]), r"shape \(3, 3\)"),
        (lambda: plot.roc_curve([0, 1], [0, 1], classes=["a", "b"]), "do not match"),
        (lambda: plot.residuals([1, 2], [1]), "one row for each"),
        (lambda: plot.decision_regions(None, np.eye(3)), "2 columns, but has 3"),
        (lambda: plot.pairs(np.eye(9)), "2 to 8 columns"),
        (lambda: plot.projection(np.eye(3), [0, 1]), r"shape \(3,\)"),
        (lambda: plot.dendrogram(AgglomerativeClustering().fit(np.eye(3))), "compute_distances"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(draw, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw()
    assert pyplot.get_fignums() == before


def test_matplotlib_is_needed_only_to_draw():
    program = (
        "import sys; sys.modules['matplotlib'] = None; import emery.plot;"
        "emery.plot.residuals([1], [1])"
    )
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "emery.plot needs matplotlib; pip install matplotlib" in finished.stderr
