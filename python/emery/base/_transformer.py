from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self

import numpy as np

from emery import _sklearn
from emery._frames import make_frame
from emery._inputs import Names
from emery._parameters import NONE, one_of

_OUTPUTS = NONE | one_of("default", "pandas", "polars")


class TransformerMixin:
    """Gives `fit_transform` and `set_output` to an estimator that has `fit` and `transform`."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Make a user's methods obey `set_output`. Ours call `_as_output` themselves."""
        super().__init_subclass__(**options)
        for name in () if cls.__module__.startswith("emery.") else ("transform", "fit_transform"):
            if isinstance(method := vars(cls).get(name), FunctionType):
                setattr(cls, name, _in_chosen_form(method))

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

    def _output_form(self, default: str | None = None) -> str | None:
        """The library whose frames `set_output`, or else scikit-learn's settings, ask for."""
        form = self._chosen_output() or _sklearn.default_output()
        return default if form == "default" else form

    def _as_output(self, result: Any, X: Any) -> Any:
        """The transformed X in the form that `set_output` chose."""
        form = self._output_form()
        return result if form is None else self._as_frame(result, X, form)

    def _as_frame(self: Any, result: Any, X: Any, library: str | None) -> Any:
        named = hasattr(self, "get_feature_names_out") and self.__sklearn_is_fitted__()
        names = self.get_feature_names_out().tolist() if named else None
        return make_frame(self._name, str(library), result, names, X)

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and transform the same data."""
        fitted = self.fit(X, **fit_params) if y is None else self.fit(X, y, **fit_params)
        return fitted.transform(X)

    def _input_names(self: Any, input_features: Any) -> Names:
        """The given names, if they match the fit; otherwise the fit's, or "x0", "x1" and so on."""
        if input_features is None or self._tags.requires_fit:
            self._check_fitted()
        fitted = getattr(self, "feature_names_in_", None)
        if input_features is None:
            numbered = (f"x{i}" for i in range(self.n_features_in_))
            return np.fromiter(numbered if fitted is None else fitted, object)
        if len(input_features) != getattr(self, "n_features_in_", len(input_features)):
            raise ValueError(
                f"{self._name}: input_features should have length equal to the "
                f"{self.n_features_in_} features of the fit, but has {len(input_features)}"
            )
        if fitted is not None and not np.array_equal(fitted, input_features):
            raise ValueError(
                f"{self._name}: input_features is not equal to feature_names_in_, {fitted}"
            )
        return np.array(input_features, dtype=object)

    def _number_outputs(self: Any, count: int, input_features: Any) -> Names:
        """Name outputs after the class, once any given input names match those of the fit."""
        self._input_names(input_features)
        return np.array([f"{self._name.lower()}{i}" for i in range(count)], dtype=object)


class OneToOneFeatureMixin:
    """Gives `get_feature_names_out` to a transformer that makes one column from each."""

    def get_feature_names_out(self: Any, input_features: Any = None) -> Names:
        """The names of the input's columns."""
        return TransformerMixin._input_names(self, input_features)


def _in_chosen_form(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        result = method(self, X, *arguments, **options)
        named = hasattr(self, "get_feature_names_out")
        library = self._output_form() if named or self._chosen_output() else None
        if library is None:
            return result
        names = list(self.get_feature_names_out()) if named else None
        return make_frame(type(self).__name__, library, result, names, X)

    return call
