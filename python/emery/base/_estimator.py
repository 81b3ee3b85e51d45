from __future__ import annotations

import copy
import functools
import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np

from emery import _core, _sklearn
from emery._inputs import (
    Floats,
    Matrix,
    Names,
    as_operand,
    check_column_count,
    check_matrix,
    check_not_negative,
    check_same_columns,
    column_names,
    is_sparse,
)
from emery._parameters import ESTIMATOR, Rule, check_parameters
from emery._sklearn import Tags
from emery.exceptions import NotFittedError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")

_PLAIN_TAGS = Tags()
# Below this many values, a pass of its own to find NaN takes a few microseconds.
_LARGE_MATRIX = 2**14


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

    _name = "BaseEstimator"  # Who complains, in an error.
    _rules: ClassVar[Mapping[str, Rule]] = {}
    # The fitted attributes that `emery.save` writes, if they are present.
    _saved_fields: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    n_features_in_: int
    feature_names_in_: Names

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._name = vars(cls).get("_name", cls.__name__)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, those of nested estimators as `a__b`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and ESTIMATOR.accepts(value):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, named as `get_params` names them."""
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in (known := self._nested()):
                raise ValueError(f"{self._name}: no parameter {name!r}; there are {list(known)}")
            if inner:
                nested.setdefault(name, {})[inner] = value
            else:
                setattr(self, name, value)
        for name, inner_params in nested.items():
            if not ESTIMATOR.accepts(part := self._nested()[name]):
                raise ValueError(f"{self._name}: {name} is {part!r}, which has no parameters")
            part.set_params(**inner_params)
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
        return _sklearn.make_tags(self._tags, kind, transforms=hasattr(self, "transform"))

    def __sklearn_is_fitted__(self) -> bool:
        # Ours all have rules, and count the columns last. A user's may record anything.
        return hasattr(self, "n_features_in_") or (not self._rules and has_learned(self))

    @property
    def _tags(self) -> Tags:
        """What the estimator accepts. A subclass assigns its own, or overrides the property."""
        return _PLAIN_TAGS

    def _nested(self) -> dict[str, Any]:
        """What each name that may begin a key of `set_params` stands for."""
        return self.get_params(deep=False)

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        """The constructor's arguments, in alphabetical order, with their default values."""
        parameters = sorted(inspect.signature(cls).parameters.items())
        return {name: p.default for name, p in parameters if p.kind is not p.VAR_KEYWORD}

    def _begin_fit(self, X: Any, dtype: DTypeLike | None = None) -> Matrix:
        """Check the parameters and the training data, and return the data as a matrix."""
        check_parameters(self, self._rules)
        return self._check_data(X, dtype)

    def _begin_batch(self, X: Any) -> Matrix:
        """`_begin_fit` for `partial_fit`, whose later batches must have the first one's columns."""
        check_parameters(self, self._rules)
        return self._check_new_data(X) if self.__sklearn_is_fitted__() else self._check_data(X)

    def _check_data(self, X: Any, dtype: DTypeLike | None = None) -> Matrix:
        """Return X as a matrix, if it is of a kind that the tags allow."""
        tags, who = self._tags, self._name
        matrix = check_matrix(who, X, "X", dtype, allow_nan=tags.allow_nan, sparse=tags.sparse)
        if tags.positive_only:
            check_not_negative(who, matrix)
        return matrix

    def _mark_unfitted(self) -> None:
        """For a fit that replaces its fields in steps, so that a failure leaves no half model."""
        vars(self).pop("n_features_in_", None)

    def _end_fit(self, X: Any, features: int) -> Self:
        """Record the columns of the training data, which marks the estimator as fitted."""
        self.n_features_in_ = features
        names = column_names(X)
        if names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = names
        return self

    def _end_unchecked_fit(self, X: Any) -> Self:
        """Record the columns of data that may be anything, if it has them."""
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray):
            shape = len(X), len(X[0])
        if columns := shape[1:]:
            return self._end_fit(X, columns[0])
        for name in BaseEstimator._saved_fields:
            vars(self).pop(name, None)
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self._name)

    def _check_new_data(self, X: Any, dtype: DTypeLike | None = None) -> Matrix:
        """Check data against the columns of the fit, and return it as a matrix."""
        self._check_fitted()
        self._check_column_names(X)
        matrix = self._check_data(X, dtype)
        check_column_count(self._name, self.n_features_in_, matrix.shape[1])
        return matrix

    def _begin_moments(self, X: Any) -> Matrix:
        """`_begin_fit` for a fit that starts with `check_squares`, and so finds NaN by itself."""
        check_parameters(self, self._rules)
        matrix = X if is_sparse(X) else as_operand(self._name, X)
        return self._check_data(matrix) if is_sparse(X) or matrix.size < _LARGE_MATRIX else matrix

    def _multiply_new_data(
        self, X: Any, product: Callable[[Matrix], Floats], dtype: DTypeLike | None = None
    ) -> Floats:
        """`product(_check_new_data(X))`, in one pass: a product shows any NaN or infinity in X."""
        self._check_fitted()
        self._check_column_names(X)
        matrix = as_operand(self._name, X, dtype)
        check_column_count(self._name, self.n_features_in_, matrix.shape[1])
        try:
            result = product(matrix)
        except ValueError:
            self._check_data(X, dtype)  # Its message is the clearer.
            raise
        if not (result.size and _core.all_finite(result)):
            self._check_data(X, dtype)
        return result

    def _check_column_names(self, X: Any) -> None:
        if type(X) is not np.ndarray and hasattr(self, "feature_names_in_"):
            check_same_columns(self._name, self.feature_names_in_, column_names(X))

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

    def _check_classes(self) -> int:
        """Return the number of loaded `classes_`, after checking that they are a vector."""
        classes = getattr(self, "classes_", None)
        if not isinstance(classes, np.ndarray) or classes.ndim != 1 or not len(classes):
            raise ValueError(f"{self._name}: classes_ must be a vector, but is {classes!r}")
        return len(classes)


def has_learned(estimator: object) -> bool:
    """Whether any attribute's name ends in an underscore, which is the mark that `fit` leaves."""
    return any(name.endswith("_") and not name.startswith("__") for name in vars(estimator))


def is_fitted(estimator: Any) -> bool:
    """Whether an estimator, Emery's, scikit-learn's or a user's, is ready for use."""
    if not _sklearn.read_tags(estimator).requires_fit:
        return True
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    return has_learned(estimator)


def not_fitted(who: str) -> NotFittedError:
    message = f"{who}: this estimator is not fitted yet; call fit first"
    return _sklearn.make_exception(NotFittedError, message)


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
    elif ESTIMATOR.accepts(original):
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
