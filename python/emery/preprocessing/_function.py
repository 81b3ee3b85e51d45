from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._frames import frame_library
from emery._inputs import Names, densified
from emery._parameters import BOOLEAN, CALLABLE, NONE, Rule, check_parameters, instance_of, one_of
from emery._rows import take_rows
from emery.base import BaseEstimator, Tags, TransformerMixin, available_if

_ROWS_CHECKED = 100
_KEYWORDS = NONE | instance_of("a dict", dict)


class FunctionTransformer(TransformerMixin, BaseEstimator):
    """Apply a function to the data. It needs no fit.

    Args:
        func, inverse_func: What `transform` and `inverse_transform` call. None changes nothing.
        validate: Whether X is first checked, and made a matrix of floats.
        accept_sparse: Whether that check allows sparse input.
        check_inverse: Whether `fit` warns if `inverse_func` does not undo `func`.
        feature_names_out: "one-to-one", or a function of (transformer, input names).
        kw_args, inv_kw_args: More arguments for the two functions.

    >>> FunctionTransformer(np.sqrt).transform(np.array([[4, 9]])).tolist()
    [[2.0, 3.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **dict.fromkeys(["func", "inverse_func"], NONE | CALLABLE),
        **dict.fromkeys(["validate", "accept_sparse", "check_inverse"], BOOLEAN),
        **dict.fromkeys(["kw_args", "inv_kw_args"], _KEYWORDS),
        "feature_names_out": NONE | one_of("one-to-one") | CALLABLE,
    }

    def __init__(
        self,
        func: Callable[..., Any] | None = None,
        inverse_func: Callable[..., Any] | None = None,
        *,
        validate: bool = False,
        accept_sparse: bool = False,
        check_inverse: bool = True,
        feature_names_out: Any = None,
        kw_args: dict[str, Any] | None = None,
        inv_kw_args: dict[str, Any] | None = None,
    ) -> None:
        self.func = func
        self.inverse_func = inverse_func
        self.validate = validate
        self.accept_sparse = accept_sparse
        self.check_inverse = check_inverse
        self.feature_names_out = feature_names_out
        self.kw_args = kw_args
        self.inv_kw_args = inv_kw_args

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the columns of X, if it has any."""
        check_parameters(self, self._rules)
        data = self._check_data(X) if self.validate else X
        if self.check_inverse and self.func is not None and self.inverse_func is not None:
            self._try_inverse(data)
        return self._end_unchecked_fit(X)

    def transform(self, X: Any) -> Any:
        """`func(X, **kw_args)`."""
        data = X
        if self.validate:
            fitted = self.__sklearn_is_fitted__()
            data = self._check_new_data(X) if fitted else self._check_data(X)
        result = _call(self.func, data, self.kw_args)
        if self.feature_names_out is not None and frame_library(result):
            return self._as_frame(result, X, self._output_form(frame_library(result)))
        return self._as_output(result, X)

    def inverse_transform(self, X: Any) -> Any:
        """`inverse_func(X, **inv_kw_args)`."""
        return _call(
            self.inverse_func, self._check_data(X) if self.validate else X, self.inv_kw_args
        )

    @available_if(lambda self: self.feature_names_out is not None)
    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names that `feature_names_out` gives."""
        names = self._input_names(input_features)
        if callable(self.feature_names_out):
            return np.asarray(self.feature_names_out(self, names), dtype=object)
        return names

    @property
    def _tags(self) -> Tags:
        lax = not self.validate
        return Tags(
            sparse=lax or self.accept_sparse, allow_nan=lax, requires_fit=False, no_validation=lax
        )

    def _try_inverse(self, data: Any) -> None:
        rows = np.shape(data)[0]
        sample = take_rows(data, np.arange(0, rows, max(1, rows // _ROWS_CHECKED)))
        restored = _call(
            self.inverse_func, _call(self.func, sample, self.kw_args), self.inv_kw_args
        )
        before, after = (np.asarray(densified(x)) for x in (sample, restored))
        if before.dtype.kind not in "biuf":
            raise ValueError(f"{self._name}: check_inverse needs numbers, but X is {before.dtype}")
        size = np.fmax.reduce(np.abs(before, dtype=float), axis=0)
        if not np.allclose(after, before, rtol=0, atol=1e-5 * np.nan_to_num(size), equal_nan=True):
            _sklearn.warn(
                UserWarning, f"{self._name}: func and inverse_func are not strictly inverse"
            )


def _call(function: Callable[..., Any] | None, data: Any, keywords: dict[str, Any] | None) -> Any:
    return data if function is None else function(data, **keywords or {})
