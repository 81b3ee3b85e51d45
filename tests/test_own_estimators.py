"""Estimators that users write on Emery's base classes, as they would on scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
import sklearn.utils
from scipy import sparse

from emery.base import BaseEstimator, TransformerMixin
from emery.exceptions import NotFittedError
from emery.pipeline import make_pipeline
from emery.preprocessing import StandardScaler
from emery.utils import check_array, check_X_y
from emery.utils.class_weight import compute_class_weight
from emery.utils.validation import check_is_fitted

FRAME = pd.DataFrame({"a": [1, 3], "b": [2, 8]}, index=[7, 5])


class Centre(BaseEstimator, TransformerMixin):
    def __init__(self, name="centred"):
        self.name = self._name = name

    def fit(self, X, y=None):
        self.means_ = check_array(X).mean(axis=0)
        return self

    def transform(self, X):
        check_is_fitted(self)
        return check_array(X) - self.means_

    def get_feature_names_out(self, input_features=None):
        return [f"{self.name}{i}" for i in range(len(self.means_))]


@pytest.mark.parametrize("chain", [make_pipeline, sklearn.pipeline.make_pipeline])
def test_set_output_reaches_a_users_transformer(chain):
    expected = pd.DataFrame({"centred0": [-1.0, 1], "centred1": [-3.0, 3]}, index=[7, 5])
    pipeline = chain(Centre()).fit(FRAME)
    assert type(pipeline.transform(FRAME)) is np.ndarray
    pipeline.set_output(transform="pandas")
    pd.testing.assert_frame_equal(pipeline.transform(FRAME), expected)
    pd.testing.assert_frame_equal(pipeline.fit_transform(FRAME), expected)


def test_fit_need_not_take_y():
    class Unsupervised(Centre):
        def fit(self, X):
            return super().fit(X)

    assert Unsupervised().fit_transform(FRAME).tolist() == [[-1, -3], [1, 3]]


@pytest.mark.parametrize("kind", [Centre, StandardScaler, lambda: make_pipeline(Centre())])
def test_check_is_fitted(kind):
    with pytest.raises(NotFittedError, match="call fit first"):
        check_is_fitted(kind())
    check_is_fitted(kind().fit(FRAME))
    with pytest.raises(NotFittedError):
        check_is_fitted(kind().fit(FRAME), "other_")


def test_checks_of_arrays():
    X, y = check_X_y(sparse.eye(2), [["a"], ["b"]], accept_sparse=True)
    assert (X.format, y.tolist()) == ("csr", ["a", "b"])
    assert np.isnan(check_array([[np.nan]], ensure_all_finite="allow-nan"))
    for X, y, message in [
        ([[np.nan]], [0], "X must be finite"),
        ([[0]], [np.nan], "y must be finite"),
        ([[0]], [0, 1], r"y must have shape \(1,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_X_y(X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 3}])
def test_class_weights_agree_with_scikit_learn(class_weight):
    data = {"classes": np.array(list("cab")), "y": list("abbcbc"), "sample_weight": np.arange(1, 7)}
    expected = sklearn.utils.compute_class_weight(class_weight, **data)
    np.testing.assert_allclose(compute_class_weight(class_weight, **data), expected)
