from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from emery import _sklearn
from emery._inputs import Names
from emery._lazy import import_optional
from emery._parameters import NONE, one_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_OUTPUTS = NONE | one_of("default", "pandas", "polars")


class TransformerMixin:
    """Gives `fit_transform` and `set_output` to an estimator that has `fit` and `transform`."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` give a "pandas" or "polars" frame, or by "default" an array."""
        if not _OUTPUTS.accepts(transform):
            raise ValueError(
                f"set_output: transform must be {_OUTPUTS.description}, but is {transform!r}"
            )
        if transform is not None:
            # scikit-learn's own `clone` and `Pipeline` look under this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def _chosen_output(self) -> str | None:
        return getattr(self, "_sklearn_output_config", {}).get("transform")

    def _as_output(self: Any, result: NDArray[Any], X: Any) -> Any:
        """The transformed X in the form that `set_output` chose. A pandas index carries over."""
        form = self._chosen_output() or _sklearn.default_output()
        if form == "default":
            return result
        library = import_optional(form, f"{self._name}: set_output")
        names = self.get_feature_names_out().tolist()
        if form == "polars":
            return library.DataFrame(result, schema=names, orient="row")
        index = X.index if isinstance(X, library.DataFrame) else None
        return library.DataFrame(result, index, names, copy=False)

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and transform the same data."""
        return self.fit(X, y, **fit_params).transform(X)

    def _number_outputs(self: Any, count: int, input_features: Any) -> Names:
        """Name outputs after the class, once any given input names match those of the fit."""
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"{self._name}: input_features should have length equal to the "
                    f"{self.n_features_in_} features of the fit, but has {len(input_features)}"
                )
            fitted = getattr(self, "feature_names_in_", input_features)
            if not np.array_equal(fitted, input_features):
                raise ValueError(
                    f"{self._name}: input_features is not equal to feature_names_in_, {fitted}"
                )
        return np.array([f"{self._name.lower()}{i}" for i in range(count)], dtype=object)
