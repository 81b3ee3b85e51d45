import numpy as np
import pytest
import sklearn.datasets as reference
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from emery import datasets

NAMES = ["make_blobs", "make_moons", "make_circles", "make_classification", "make_regression"]


@pytest.mark.parametrize("name", NAMES)
def test_shapes_types_and_seeds(name):
    make = getattr(datasets, name)
    for found, expected in zip(make(), getattr(reference, name)(), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_equal(make(random_state=1), make(random_state=1))
    assert_equal(*(make(random_state=np.random.RandomState(1)) for _ in range(2)))
    assert not np.array_equal(make(random_state=1)[0], make(random_state=2)[0])
    with pytest.raises(ValueError, match=f"{name}: n_samples must be"):
        make(0)


@pytest.mark.parametrize("size", [1, 101, (3, 1000)])
@pytest.mark.parametrize("name", ["make_moons", "make_circles"])
def test_the_curves_are_scikit_learns(name, size):
    (X, y), expected = (getattr(m, name)(size, shuffle=False) for m in (datasets, reference))
    assert_allclose(X, expected[0], atol=1e-14)
    assert_array_equal(y, expected[1])


def test_labels_follow_their_points():
    X, y = datasets.make_circles(4000, factor=0.3, noise=0.01, random_state=0)
    assert np.std(np.hypot(*X.T) - np.where(y, 0.3, 1)) == pytest.approx(0.01, rel=0.1)
    X, y, centres = datasets.make_blobs(
        [900, 2000], cluster_std=[1, 3], random_state=0, return_centers=True
    )
    assert np.bincount(y).tolist() == [900, 2000]
    assert_allclose([(X - centres[y])[y == blob].std() for blob in (0, 1)], [1, 3], rtol=0.1)


def test_the_kinds_of_columns():
    options = {"n_informative": 3, "n_repeated": 1, "n_clusters_per_class": 1, "random_state": 0}
    X, y = datasets.make_classification(4000, 8, class_sep=5, flip_y=0, shuffle=False, **options)
    assert np.linalg.matrix_rank(X[:, :6]) == 3
    assert np.linalg.matrix_rank(X) == 5
    assert_allclose(abs(X[y == 0].mean(0))[[0, 1, 2, 6, 7]], [5, 5, 5, 0, 0], atol=0.15)
    X, y = datasets.make_classification(4000, 8, class_sep=5, flip_y=0.2, shift=None, **options)
    centres = np.array([X[y == label].mean(0) for label in (0, 1)])
    nearest = np.linalg.norm(X[:, None] - centres, axis=2).argmin(1)
    assert np.mean(nearest != y) == pytest.approx(0.1, abs=0.02)


def test_regression():
    options = {"n_informative": 3, "n_targets": 2, "coef": True, "random_state": 0}
    X, y, coef = datasets.make_regression(2000, 9, noise=2, bias=7, **options)
    assert np.count_nonzero(coef) == 6
    assert np.std(y - X @ coef - 7) == pytest.approx(2, rel=0.1)
    low = (m.make_regression(30, 9, effective_rank=2)[0] for m in (datasets, reference))
    assert_allclose(*(np.linalg.svdvals(X) for X in low))
