import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import emery
from emery import modelling
from emery.modelling._split import split_rows
from tests.helpers import load_damaged, round_trip
from tests.idx_files import striped_images, write_set


def test_a_split_is_a_partition_in_proportion():
    labels = np.repeat([0, 1, 2, 3], [600, 300, 100, 1])
    parts = split_rows(labels, {"validation": 0.1, "test": 0.2}, seed=0)
    assert_array_equal(np.sort(np.concatenate(list(parts.values()))), np.arange(1001))
    counts = {name: np.bincount(labels[rows]).tolist() for name, rows in parts.items()}
    assert counts == {"validation": [60, 30, 10], "test": [120, 60, 20], "train": [420, 210, 70, 1]}


def test_held_out_rows_do_not_reach_the_model():
    X, y = emery.datasets.load_iris(return_X_y=True)
    rows = split_rows(y, {"validation": 0.1, "test": 0.2}, seed=0)
    _, first = modelling.train((X, y), epochs=2)
    assert_allclose(first.mean_, X[rows["train"]].mean(0))
    assert_allclose(first.scale_, X[rows["train"]].std(0))
    X[rows["test"]] += 100
    _, second = modelling.train((X, y), epochs=2)
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_the_seed_alone_decides_the_result(at_thread_counts):
    data, state = striped_images(90, size=(9, 12)), emery.get_rng_state()
    first, *others = at_thread_counts(lambda: modelling.train(data, epochs=2, seed=3)[0].summary())
    assert others == [first] * 3
    assert modelling.train(data, epochs=2, seed=4)[0].test != first["test"]
    assert emery.equal(emery.get_rng_state(), state)


def test_digits_are_learned():
    report, _ = modelling.train("digits", epochs=5)
    assert report.model == "cnn" and report.test["accuracy"] > 0.95
    assert report.baseline["log_loss"] == pytest.approx(math.log(10), abs=0.01)


def test_the_official_test_set_is_used_even_with_a_new_class(tmp_path):
    write_set(tmp_path, "train", *striped_images(60))
    images, labels = striped_images(10, seed=1)
    labels[0] = 0
    write_set(tmp_path, "t10k", images, labels)
    report, _ = modelling.train(tmp_path, epochs=10)
    assert report.rows == {"train": 54, "validation": 6, "test": 10}
    assert report.official_test and report.test["accuracy"] == 0.9


def test_columns_are_checked_by_name_on_every_route():
    X, y = emery.datasets.load_iris(return_X_y=True, as_frame=True)
    swapped = X.iloc[:, ::-1]
    with pytest.raises(ValueError, match="same order"):
        modelling.Predictor().fit(X, y, validation=(swapped, y))
    _, predictor = modelling.train((X, y), epochs=1)
    with pytest.raises(ValueError, match="same order"):
        round_trip(predictor).predict(swapped)


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_the_unit_of_the_features_does_not_matter(unit):
    X, y = emery.datasets.load_iris(return_X_y=True)
    scaled, plain = (modelling.train((inputs, y), epochs=2)[0] for inputs in (X * unit, X))
    assert scaled.summary() == plain.summary()


def test_inputs_without_labels_are_refused():
    with pytest.raises(TypeError, match=r"a pair \(X, y\), but is ndarray"):
        modelling.train(np.ones((2, 9)))


def test_colour_channels_may_come_first_or_last():
    grey, labels = striped_images(30)
    images = np.stack([grey, grey // 2, np.zeros_like(grey)], axis=1)
    predictor = modelling.Predictor(epochs=2).fit(images, labels)
    assert predictor.scale_[2] == 1
    last = images.transpose(0, 2, 3, 1)
    assert_array_equal(round_trip(predictor).predict_proba(last), predictor.predict_proba(images))


@pytest.mark.parametrize("field", ["network_", "classes_", "mean_", "scale_"])
def test_a_loaded_predictor_is_checked(field):
    _, predictor = modelling.train("iris", epochs=1)
    setattr(predictor, field, np.zeros(7))
    with pytest.raises(ValueError, match=f"damaged: Predictor: {field}"):
        load_damaged(predictor)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((3, 2)), [0, 1, 2], "too few"),
        (np.ones((9, 2)), [1] * 9, "needs two classes"),
        (np.ones((9, 2)), [0, 1], r"shape \(9,\)"),
        (np.full((10, 2), np.nan), [0, 1] * 5, "must be finite"),
        (np.ma.masked_equal([[1], [2]], 2), [0, 1], r"NaN at \[1, 0\]"),
        ([[1, 2], [3]], [0, 1], "real numbers"),
        (np.ones(9), [1] * 9, "Reshape your data"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(ValueError, match=message):
        modelling.train((X, y))
