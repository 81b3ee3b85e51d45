"""What PCA and TruncatedSVD share."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from emery._design import as_design
from emery._inputs import Floats, Names, check_column_count, check_matrix
from emery._parameters import SEED, Rule, integer, one_of, real
from emery._sklearn import Tags
from emery.base import BaseEstimator, TransformerMixin

_PER_COMPONENT = ("explained_variance_", "explained_variance_ratio_", "singular_values_")


class LinearReduction(TransformerMixin, BaseEstimator):
    _tags = Tags(sparse=True)
    _rules: ClassVar[dict[str, Rule]] = {
        "n_oversamples": integer(1),
        "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
        "random_state": SEED,
        "tol": real(0),
    }
    _saved_fields = (*BaseEstimator._saved_fields, "components_", *_PER_COMPONENT)

    components_: Floats
    explained_variance_: Floats
    explained_variance_ratio_: Floats
    singular_values_: Floats

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The class's name in lower case, numbered for each component."""
        self._check_fitted()
        return self._number_outputs(len(self.components_), input_features)

    def _keep(self, axes: Floats, squares: Floats, variances: Floats, total: float) -> None:
        self.components_ = axes
        self.singular_values_ = np.sqrt(squares).astype(axes.dtype)
        self.explained_variance_ = variances.astype(axes.dtype)
        self.explained_variance_ratio_ = (variances / (total or 1)).astype(axes.dtype)

    def _combine(self, X: Any, axes: Floats, origin: Floats) -> Floats:
        """`X @ axes + origin`."""
        if not len(axes) and np.shape(X)[1:] == (0,):
            return np.tile(origin, (len(X), 1))
        scores = check_matrix(self._name, X)
        check_column_count(self._name, len(axes), scores.shape[1])
        scores = scores.astype(np.result_type(scores, axes), copy=False)
        return as_design(scores).scores(axes.T, origin)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        floats = np.float32, np.float64
        axes = self._check_field("components_", (None, self.n_features_in_), *floats)
        self.components_ = np.asfortranarray(axes)
        for name in _PER_COMPONENT:
            self._check_field(name, (len(axes),), *floats)
