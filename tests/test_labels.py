"""The checks of labels, weights and sparse input that all estimators share."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from emery._inputs import check_matrix
from emery._labels import class_weights, encode_labels, weigh_rows
from emery.dummy import DummyClassifier
from emery.modelling import Predictor


@pytest.mark.parametrize(
    "labels",
    [
        np.array([127, -128, 127] * 100, np.int8),
        np.array([2**64 - 1, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([5.0, 3.0, 5.0], np.float32),
        np.array([1e300, 0, 1e300]),
        [True, False, True],
        ["b", "a", "b"],
        pd.Series(["b", "a", "b"], dtype="category"),
        pd.Series([7, 3, 7], dtype="Int64"),
        pd.Series([True, False, True], dtype="boolean"),
        pl.Series(["b", "a", "b"], dtype=pl.Categorical),
    ],
)
def test_predictions_have_the_labels_own_type(labels):
    plain = np.asarray(labels)
    classes, codes = encode_labels(plain)
    np.testing.assert_array_equal(classes, np.unique(plain), strict=True)
    np.testing.assert_array_equal(classes[codes], plain)
    np.testing.assert_array_equal(
        DummyClassifier().fit(plain, labels).predict([0]), plain[:1], strict=True
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 1], "one class"),
        ([0.5, 1], "not continuous"),
        (pd.array(["a", None], "string"), "none missing"),
        ([0, 1, 0], r"shape \(2,\)"),
    ],
)
def test_bad_labels_are_named_as_the_cause(labels, message):
    with pytest.raises(ValueError, match=message):
        Predictor().fit([[0], [1]], labels)


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 3}, {"a": 1, "b": 2, "c": 3, "z": 4}])
def test_class_weights(class_weight):
    y, weights = np.array(list("aaabbc")), np.arange(1.0, 7)
    classes, codes = encode_labels(y)
    expected = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    np.testing.assert_allclose(class_weights("", class_weight, classes, codes, weights), expected)
    np.testing.assert_allclose(
        weigh_rows("", class_weight, classes, codes, weights), expected[codes] * weights
    )
    with pytest.raises(ValueError, match=r"names \{'z'\}"):
        weigh_rows("", {"z": 1}, classes, codes, None)


def test_sparse_input_is_made_canonical_in_a_copy():
    given = sparse.csr_array(([1, 2, 3], [1, 0, 1], [0, 3]), (1, 2))
    matrix = check_matrix("", given, sparse=True)
    assert (matrix.data.tolist(), matrix.indices.tolist(), given.nnz) == ([2.0, 4.0], [0, 1], 3)
    for column in (-1, 2):
        with pytest.raises(ValueError, match="indices of the sparse X"):
            check_matrix("", sparse.csr_array(([1.0], [column], [0, 1]), (1, 2)), sparse=True)
