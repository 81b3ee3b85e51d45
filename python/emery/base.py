"""What all estimators share: parameters, cloning, and checks of their input."""

from __future__ import annotations

import copy
import functools
import inspect
import reprlib
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np

from emery import _sklearn
from emery._inputs import (
    Floats,
    Names,
    check_column_count,
    check_matrix,
    check_same_columns,
    column_names,
)
from emery._labels import check_labels
from emery._lazy import import_optional
from emery._parameters import NONE, Rule, check_parameters, one_of
from emery.exceptions import DataConversionWarning, NotFittedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["BaseEstimator", "ClassifierMixin", "ClusterMixin", "TransformerMixin", "clone"]

T = TypeVar("T")

_OUTPUTS = NONE | one_of("default", "pandas", "polars")


class BaseEstimator:
    """The base class of estimators.

    A subclass's constructor only stores its arguments, under their own names. `fit` checks them,
    and keeps what it learns in attributes whose names end in an underscore.

    >>> class Shift(BaseEstimator):
    ...     def __init__(self, by=0):
    ...         self.by = by
    >>> Shift().set_params(by=2)
    Shift(by=2)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {}
    # The fitted attributes that `emery.save` writes, if they are present.
    _saved_fields: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    n_features_in_: int
    feature_names_in_: Names

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, those of nested estimators as `a__b`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and _is_estimator(value):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, named as `get_params` names them."""
        known = self._defaults()
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in known:
                raise ValueError(f"{self._name}: no parameter {name!r}; there are {list(known)}")
            if inner:
                nested.setdefault(name, {})[inner] = value
            else:
                setattr(self, name, value)
        for name, inner_params in nested.items():
            getattr(self, name).set_params(**inner_params)
        return self

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        defaults = self._defaults()
        with np.printoptions(threshold=20, edgeitems=2):
            shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name])]
        return f"{self._name}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        kind = getattr(self, "_estimator_type", None)
        return _sklearn.make_tags(kind, transforms=hasattr(self, "transform"))

    @property
    def _name(self) -> str:
        return type(self).__name__

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        """The constructor's arguments, in alphabetical order, with their default values."""
        parameters = sorted(inspect.signature(cls).parameters.items())
        return {name: p.default for name, p in parameters if p.kind is not p.VAR_KEYWORD}

    def _begin_fit(self, X: Any) -> Floats:
        """Check the parameters and the training data, and return the data as a matrix."""
        check_parameters(self, self._rules)
        return check_matrix(self._name, X)

    def _end_fit(self, X: Any, features: int) -> Self:
        """Record the columns of the training data, which marks the estimator as fitted."""
        self.n_features_in_ = features
        names = column_names(X)
        if names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = names
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            message = f"{self._name}: this estimator is not fitted yet; call fit first"
            raise _sklearn.make_exception(NotFittedError, message)

    def _check_new_data(self, X: Any) -> Floats:
        """Check data against the columns of the fit, and return it as a matrix."""
        self._check_fitted()
        self._check_column_names(X)
        matrix = check_matrix(self._name, X)
        check_column_count(self._name, self.n_features_in_, matrix.shape[1])
        return matrix

    def _check_column_names(self, X: Any) -> None:
        check_same_columns(self._name, getattr(self, "feature_names_in_", None), column_names(X))

    def _check_loaded(self) -> None:
        """Raise ValueError unless the fitted fields, just read from a file, can be trusted."""
        features = getattr(self, "n_features_in_", None)
        if not isinstance(features, int) or features < 1:
            raise ValueError(f"{self._name}: n_features_in_ must be a count, but is {features!r}")
        if hasattr(self, "feature_names_in_"):
            self._check_field("feature_names_in_", (features,), np.object_, np.str_)

    def _check_field(self, name: str, shape: tuple[int | None, ...], *dtypes: type) -> NDArray[Any]:
        """Return a loaded array, after checking its shape (None is any size) and dtype."""
        value = getattr(self, name, None)
        if not isinstance(value, np.ndarray):
            raise ValueError(
                f"{self._name}: {name} must be an array, but is {type(value).__name__}"
            )
        fits = value.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True)
        )
        if not fits or value.dtype.type not in dtypes:
            raise ValueError(
                f"{self._name}: {name} must be {' or '.join(kind.__name__ for kind in dtypes)} "
                f"of shape {shape}, but is {value.dtype} of shape {value.shape}"
            )
        return value


class ClassifierMixin:
    """Gives `score` to an estimator whose `predict` returns labels."""

    _estimator_type = "classifier"

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of X whose label is predicted rightly."""
        from emery.metrics import accuracy_score

        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def _find_classes(self: Any, y: Any, rows: int) -> NDArray[Any]:
        """Check the training labels, and return the distinct ones in order."""
        if y is None:
            raise ValueError(f"{self._name} requires y to be passed, but the target y is None")
        given = np.asarray(y)
        classes = np.unique(check_labels(self._name, given, rows=rows))
        if given.ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()"
            warnings.warn(_sklearn.make_exception(DataConversionWarning, message), stacklevel=3)
        if len(classes) < 2:
            raise ValueError(f"{self._name}: needs two classes, but y has one class, {classes[0]}")
        return classes


class ClusterMixin:
    """Gives `fit_predict` to an estimator whose `fit` sets `labels_`."""

    _estimator_type = "clusterer"

    def fit_predict(self: Any, X: Any, y: Any = None, **fit_params: Any) -> NDArray[np.int32]:
        """Fit, and return each row's cluster."""
        return cast("NDArray[np.int32]", self.fit(X, y, **fit_params).labels_)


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


def clone(estimator: T, *, safe: bool = True) -> T:
    """Make an unfitted estimator with copies of the same parameters.

    Containers of estimators are cloned item by item. Anything else is an error if `safe`, and is
    deeply copied otherwise.

    >>> from emery.cluster import KMeans
    >>> clone(KMeans(n_clusters=3))
    KMeans(n_clusters=3)
    """
    original: Any = estimator
    kind = type(original)
    if hasattr(kind, "__sklearn_clone__"):
        cloned = original.__sklearn_clone__()
    elif _is_estimator(original):
        cloned = kind(**clone(original.get_params(deep=False), safe=False))
        if hasattr(original, "_sklearn_output_config"):
            cloned._sklearn_output_config = dict(original._sklearn_output_config)
    elif kind is dict:
        cloned = {key: clone(value, safe=safe) for key, value in original.items()}
    elif kind in (list, tuple, set, frozenset):
        cloned = kind(clone(item, safe=safe) for item in original)
    elif safe:
        raise TypeError(f"clone: needs an estimator, which has get_params, but got {original!r}")
    else:
        cloned = copy.deepcopy(original)
    return cast(T, cloned)


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)
