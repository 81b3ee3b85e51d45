"""What all linear models share: coefficients, intercepts and the scores that they give."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._design import Doubles, as_design
from emery._inputs import Floats, Matrix, check_weights, densified, is_sparse
from emery._labels import Codes, Labels, class_weights
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClassifierMixin, RegressorMixin
from emery.exceptions import ConvergenceWarning


class LinearModel(BaseEstimator):
    _tags = Tags(sparse=True)
    _saved_fields: ClassVar[tuple[str, ...]] = (*BaseEstimator._saved_fields, "coef_", "intercept_")

    coef_: Any
    intercept_: Any

    def _scores(self, X: Any) -> Floats:
        """(rows, outputs), in float32 only if both the data and the coefficients are."""
        self._check_fitted()
        coef = np.asarray(densified(self.coef_))
        intercepts = np.empty(coef.size // self.n_features_in_)
        intercepts[:] = self.intercept_
        dtype = None if coef.dtype == np.float32 else np.float64

        def product(matrix: Matrix) -> Floats:
            scores: Floats = as_design(matrix).scores(coef, intercepts)
            return scores.astype(dtype or matrix.dtype, copy=False)

        return self._multiply_new_data(X, product, dtype)

    def _row_weights(self, sample_weight: Any, rows: int) -> Doubles:
        weights = check_weights(self._name, sample_weight, rows)
        return np.ones(rows) if weights is None else weights

    def _start(self, outputs: int, features: int) -> Doubles | None:
        """The fitted coefficients, each row ending in its intercept, if there are any."""
        if not hasattr(self, "coef_"):
            return None
        coef = np.atleast_2d(densified(self.coef_))
        if coef.shape != (outputs, features):
            raise ValueError(
                f"{self._name}: a warm start needs coefficients of shape {(outputs, features)}, "
                f"but the last fit left {coef.shape}"
            )
        start = np.empty((outputs, features + 1))
        start[:, :-1], start[:, -1] = coef, self.intercept_
        return start

    def _warn_unconverged(self, iterations: int) -> None:
        _sklearn.warn(
            ConvergenceWarning,
            f"{self._name}: the solver failed to converge in {iterations} iterations; "
            "raise max_iter or tol, or standardise the features",
        )


class LinearRegressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> Floats:
        """The predicted targets: (rows,), or (rows, outputs) if `coef_` is a matrix."""
        scores = self._scores(X)
        return scores[:, 0] if np.ndim(self.coef_) == 1 else scores

    def _keep(self, coef: Doubles, intercepts: Doubles, matrix: Matrix, *, single: bool) -> None:
        """Store (outputs, features) and (outputs,) in the data's dtype, or only a `single` row."""
        coef, offsets = coef.astype(matrix.dtype, order="C"), intercepts.astype(matrix.dtype)
        self.coef_, self.intercept_ = (coef[0], offsets[0]) if single else (coef, offsets)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        outputs = np.shape(getattr(self, "coef_", ()))[:-1][:1]
        self._check_field("coef_", (*outputs, self.n_features_in_), np.float32, np.float64)
        intercept = np.asarray(getattr(self, "intercept_", None))
        if intercept.dtype.kind != "f" or intercept.shape not in ((), (1,), outputs):
            raise ValueError(f"{self._name}: intercept_ must match coef_, but is {intercept!r}")


class LinearClassifier(ClassifierMixin, LinearModel):
    _saved_fields: ClassVar[tuple[str, ...]] = (*LinearModel._saved_fields, "classes_", "n_iter_")

    classes_: Labels
    class_weight: Any

    def decision_function(self, X: Any) -> Floats:
        """Each class's score, (rows, classes), or of two classes the second one's, (rows,)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Labels:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def sparsify(self) -> Self:
        """Store `coef_` as a SciPy CSR matrix."""
        from scipy.sparse import csr_matrix

        self._check_fitted()
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self._check_fitted()
        if is_sparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def _one_against_rest(
        self, classes: Labels, codes: Codes, weights: Doubles, *, balances_weights: bool = False
    ) -> tuple[Doubles, Doubles]:
        """Each binary problem's signs and row weights, both (problems, rows).

        With more than two classes a class's weight counts only in its own problem. "balanced"
        evens out the classes' numbers of rows or, if `balances_weights`, their total weights.
        """
        counted = weights if balances_weights else None
        by_class = class_weights(self._name, self.class_weight, classes, codes, counted)
        if len(classes) == 2:
            return 2.0 * codes[None] - 1, (weights * by_class[codes])[None]
        members = codes == np.arange(len(classes))[:, None]
        if self.class_weight is not None:
            weights = weights * np.where(members, by_class[:, None], 1)
        return 2.0 * members - 1, np.broadcast_to(weights, members.shape)

    def _keep(self, parameters: Doubles, matrix: Matrix) -> None:
        self.coef_ = parameters[:, :-1].astype(matrix.dtype, order="C")
        self.intercept_ = parameters[:, -1].astype(matrix.dtype)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        classes = self._check_classes()
        outputs = 1 if classes == 2 else classes
        self._check_field("coef_", (outputs, self.n_features_in_), np.float32, np.float64)
        self._check_field("intercept_", (outputs,), np.float32, np.float64)


def both_classes(scores: Floats) -> Floats:
    """The logistic probabilities, (rows, 2), that a column of scores stands for."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(np.concatenate([scores, -scores], axis=1))))
