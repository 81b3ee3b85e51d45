from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._design import column_moments
from emery._inputs import Floats
from emery._parameters import Rule, Seed, integer, one_of
from emery.decomposition._linear import LinearReduction
from emery.decomposition._svd import Plan, leading_axes
from emery.decomposition._tall import Tall, project


class TruncatedSVD(LinearReduction):
    """Project rows on their leading right singular vectors, without centring them.

    A sparse matrix stays sparse. On TF-IDF rows this is latent semantic analysis.

    Args:
        n_components: The number of vectors, at most the number of features.
        algorithm: "randomized" takes `n_iter` steps with `n_oversamples` spare vectors, and
            "arpack" iterates until `tol` is met. Both are exact where that costs less.
        power_iteration_normalizer: Has no effect, since every step is orthonormalised.
        random_state: A seed or `np.random.RandomState` for the starting vectors.
        tol: The residual allowed, as a share of each squared singular value; 0 is full accuracy.

    Attributes:
        components_: (n_components, features), each with its largest entry positive.
        explained_variance_, explained_variance_ratio_, singular_values_: (n_components,).

    >>> TruncatedSVD(1).fit_transform([[3, 4], [6, 8]]).round(6).tolist()
    [[5.0], [10.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearReduction._rules,
        "n_components": integer(1),
        "algorithm": one_of("arpack", "randomized"),
        "n_iter": integer(0),
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Seed = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, (samples, features)."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return the coordinates of the same rows."""
        return self._as_output(self._fit(X), X)

    def transform(self, X: Any) -> Any:
        """The rows' coordinates, (samples, n_components)."""
        scores = self._multiply_new_data(X, lambda matrix: project(matrix, self.components_))
        return self._as_output(scores, X)

    def inverse_transform(self, X: Any) -> Floats:
        """The dense rows that have these coordinates."""
        self._check_fitted()
        return self._combine(X, self.components_, np.zeros(self.n_features_in_))

    def _fit(self, X: Any) -> Floats:
        matrix = self._begin_moments(X)
        rows, features = matrix.shape
        if self.n_components > features:
            raise ValueError(
                f"{self._name}: n_components must be at most n_features={features}, "
                f"but is {self.n_components}"
            )
        Y = Tall(self._name, matrix, centred=False)
        steps = self.n_iter if self.algorithm == "randomized" else None
        plan = Plan(True, steps, self.n_oversamples, self.tol, self.random_state)
        squares, axes = leading_axes(Y, min(int(self.n_components), rows), plan)
        scores = project(matrix, axes)
        (variances,) = column_moments(scores, np.ones(rows))[1]
        self._keep(axes, squares, variances, Y.variances.sum())
        self._end_fit(X, features)
        return scores
