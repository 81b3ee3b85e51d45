"""Sorting and selection among ties, near ties and NaN, at the lengths where the method changes."""

import numpy as np
import pytest

import emery

LENGTHS = [1, 2, 3, 7, 8, 17, 21, 48, 49, 130, 700]


def awkward_rows(length, dtype):
    rng = np.random.default_rng(length)
    few = rng.integers(-2, 3, length)
    if dtype == np.int64:
        ends = rng.choice([-(2**63), 2**63 - 1, 0, 1], length)
        return np.array([few, few * 0, ends, few * 2**60 + rng.integers(0, 99, length)])
    near = few + rng.integers(0, 99, length) * np.finfo(dtype).eps
    odd = rng.choice([np.nan, np.inf, -np.inf, 0, -0.0, 1], length)
    return np.array([rng.standard_normal(length), few, few * 0, near, odd], dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("length", LENGTHS)
def test_selections_agree_with_a_stable_sort(length, dtype):
    rows = awkward_rows(length, dtype)
    x, order, ordered = emery.tensor(rows), rows.argsort(stable=True), np.sort(rows)
    np.testing.assert_array_equal(x.argsort(), order)
    for k in {min(k, length) for k in (1, 2, 3, 4, 10, length // 2 + 1, length)}:
        np.testing.assert_array_equal(x.topk(k, largest=False).indices, order[:, :k])
        np.testing.assert_array_equal(x.topk(k).values, ordered[:, ::-1][:, :k])
        np.testing.assert_array_equal(x.kthvalue(k).values, ordered[:, k - 1])
    middle = np.where(np.isnan(ordered[:, -1]), ordered[:, -1], ordered[:, (length - 1) // 2])
    np.testing.assert_array_equal(x.median(1).values, middle)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("length", [0, *LENGTHS])
def test_isin_and_unique_agree_with_numpy(length, dtype):
    elements = awkward_rows(300, dtype)
    for row in awkward_rows(length, dtype):
        found = emery.isin(emery.tensor(elements), emery.tensor(row), invert=True)
        np.testing.assert_array_equal(found, np.isin(elements, row, invert=True))
        expected = np.unique(row, return_inverse=True, return_counts=True, equal_nan=False)
        values, inverse, counts = emery.tensor(row).unique(True, True, True)
        np.testing.assert_array_equal(values, expected[0])
        np.testing.assert_array_equal(values[inverse], row)
        np.testing.assert_array_equal(counts, expected[2])


@pytest.mark.parametrize("width", [1, 3, 12])
def test_unique_slices_agree_with_numpy(width):
    rng = np.random.default_rng(0)
    columns = rng.integers(-1, 2, (width, 30))[:, rng.integers(0, 30, 100)]
    actual = emery.tensor(columns).unique(True, True, True, 1)
    for pair in zip(actual, np.unique(columns, False, True, True, 1), strict=True):
        np.testing.assert_array_equal(*pair)
