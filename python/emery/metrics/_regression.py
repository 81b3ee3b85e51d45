"""Scores of predicted numbers. All are computed in float64, whatever the input's type."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core
from emery._inputs import check_array, check_weights, row_major
from emery._parameters import check_argument, one_of
from emery.metrics._common import check_same_shape, warn_undefined

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

_PLAIN_AVERAGES = one_of("raw_values", "uniform_average")


class _Errors:
    """Checked targets and predictions, each (samples, outputs), and means over their rows."""

    def __init__(self, who: str, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        self.who = who
        self.truth, self.predicted = self._check(y_true, "y_true"), self._check(y_pred, "y_pred")
        check_same_shape(who, "y_pred", self.truth, self.predicted)
        self.weights = check_weights(who, sample_weight, len(self.truth))

    def _check(self, data: Any, name: str) -> NDArray[Any]:
        array = check_array(self.who, data, name)
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(
                f"{self.who}: {name} must have shape (samples,) or (samples, outputs), "
                f"but has shape {array.shape}"
            )
        return array.reshape(len(array), -1)

    def as_tensors(self) -> list[_core.Tensor]:
        """The targets and predictions in float64, for logarithms, which NumPy takes slowly."""
        return [_core.from_numpy(row_major(a, np.float64)) for a in (self.truth, self.predicted)]

    def signed(self) -> NDArray[Any]:
        return np.asarray(np.subtract(self.truth, self.predicted, dtype=np.float64))

    def absolute(self) -> NDArray[Any]:
        errors = self.signed()
        np.abs(errors, out=errors)
        return errors

    def mean(self, *factors: NDArray[Any]) -> NDArray[Any]:
        """Each column's weighted mean of the product of `factors`, which is never stored."""
        if self.weights is not None:
            factors = (*factors, self.weights[:, None])
        sums = np.einsum(",".join(["ij"] * len(factors)) + "->j", *factors)
        return np.asarray(sums / (len(self.truth) if self.weights is None else self.weights.sum()))

    def mean_square(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.mean(values, values)

    def variance(self, values: NDArray[Any]) -> NDArray[Any]:
        # Measured from one of its own values, a constant column has exactly no variance.
        origin = values[0 if self.weights is None else self.weights.argmax()]
        offsets = np.subtract(values, origin, dtype=np.float64)
        offsets -= self.mean(offsets)
        return self.mean_square(offsets)

    def require_above(self, least: float, *names: str) -> None:
        for name, values in ("y_true", self.truth), ("y_pred", self.predicted):
            if name in names and values.min() <= least:
                raise ValueError(
                    f"{self.who}: {name} must be above {least}, but holds {values.min()}"
                )

    def average(self, scores: NDArray[Any], multioutput: Any) -> Any:
        if isinstance(multioutput, str):
            check_argument(self.who, "multioutput", multioutput, _PLAIN_AVERAGES)
            return scores if multioutput == "raw_values" else float(scores.sum() / len(scores))
        shares = None if multioutput is None else check_array(self.who, multioutput, "multioutput")
        if shares is not None and shares.shape != scores.shape:
            raise ValueError(
                f"{self.who}: multioutput must weight the {len(scores)} outputs, "
                f"but has shape {shares.shape}"
            )
        return float(np.average(scores, weights=shares))

    def explained(self, unexplained: NDArray[Any], multioutput: Any, force_finite: bool) -> Any:
        variances = self.variance(self.truth)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = 1 - unexplained / variances
        if force_finite:
            scores = np.where(variances > 0, scores, unexplained == 0)
        if isinstance(multioutput, str) and multioutput == "variance_weighted":
            multioutput = variances if variances.any() else None
        return self.average(scores, multioutput)


def _error_metric(of_outputs: Callable[[_Errors], NDArray[Any]]) -> Callable[..., Any]:
    """Makes a metric from a function that gives each output's error."""

    def metric(
        y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
    ) -> Any:
        errors = _Errors(of_outputs.__name__, y_true, y_pred, sample_weight)
        return errors.average(of_outputs(errors), multioutput)

    metric.__name__ = metric.__qualname__ = of_outputs.__name__
    metric.__doc__ = f"""{of_outputs.__doc__}
    The targets are (samples,) or (samples, outputs). `multioutput` is "uniform_average", a weight
    for each output, or "raw_values" for each output's own error.
    """
    return metric


@_error_metric
def mean_squared_error(errors: _Errors) -> NDArray[Any]:
    """The mean of (y_true - y_pred)².

    >>> mean_squared_error([1, 2], [1, 5])
    4.5
    """
    return errors.mean_square(errors.signed())


@_error_metric
def root_mean_squared_error(errors: _Errors) -> NDArray[Any]:
    """The square root of the mean of (y_true - y_pred)².

    >>> root_mean_squared_error([1, 2], [4, 5])
    3.0
    """
    return np.asarray(np.sqrt(errors.mean_square(errors.signed())))


@_error_metric
def mean_absolute_error(errors: _Errors) -> NDArray[Any]:
    """The mean of |y_true - y_pred|.

    >>> mean_absolute_error([1, 2], [1, 5])
    1.5
    """
    return errors.mean(errors.absolute())


@_error_metric
def mean_absolute_percentage_error(errors: _Errors) -> NDArray[Any]:
    """The mean of |y_true - y_pred| / |y_true|, as a share. It is huge if a target is 0.

    >>> mean_absolute_percentage_error([1, 2], [1, 3])
    0.25
    """
    sizes = np.maximum(np.abs(errors.truth, dtype=np.float64), np.finfo(np.float64).eps)
    return errors.mean(errors.absolute() / sizes)


@_error_metric
def mean_squared_log_error(errors: _Errors) -> NDArray[Any]:
    """The mean of (log(1 + y_true) - log(1 + y_pred))².

    >>> round(mean_squared_log_error([0], [np.e - 1]), 6)
    1.0
    """
    return errors.mean_square(_log_ratios(errors))


@_error_metric
def root_mean_squared_log_error(errors: _Errors) -> NDArray[Any]:
    """The square root of the mean of (log(1 + y_true) - log(1 + y_pred))².

    >>> round(root_mean_squared_log_error([0], [np.e**2 - 1]), 6)
    2.0
    """
    return np.asarray(np.sqrt(errors.mean_square(_log_ratios(errors))))


def _log_ratios(errors: _Errors) -> NDArray[Any]:
    errors.require_above(-1, "y_true", "y_pred")
    truth, predicted = (np.log1p(y, dtype=np.float64) for y in (errors.truth, errors.predicted))
    return np.asarray(truth - predicted)


@_error_metric
def median_absolute_error(errors: _Errors) -> NDArray[Any]:
    """The median of |y_true - y_pred|.

    >>> median_absolute_error([1, 2, 3], [1, 3, 99])
    1.0
    """
    sizes = errors.absolute()
    if errors.weights is None:
        middle = len(sizes) // 2
        sizes.partition(middle, axis=0)
        return np.asarray((sizes[: len(sizes) - middle].max(axis=0) + sizes[middle]) / 2)
    # The mean of the medians from below and from above, which differ if the weights split evenly.
    options: Any = {"axis": 0, "weights": errors.weights, "method": "inverted_cdf"}
    below, above = (np.quantile(each, 0.5, **options) for each in (sizes, -sizes))
    return np.asarray((below - above) / 2)


def max_error(y_true: Any, y_pred: Any) -> float:
    """The largest |y_true - y_pred|.

    >>> max_error([1, 2], [1, 5])
    3.0
    """
    return float(_Errors("max_error", y_true, y_pred, None).absolute().max())


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """One minus the mean squared error over the variance of `y_true`.

    `multioutput` is as for `mean_squared_error`, or "variance_weighted". With `force_finite`, a
    constant target scores 1 if it is predicted exactly and otherwise 0.

    >>> r2_score([0, 2], [0, 1])
    0.5
    """
    errors = _Errors("r2_score", y_true, y_pred, sample_weight)
    if len(errors.truth) < 2:
        warn_undefined("r2_score", "one row has no variance, so the score is NaN")
        return math.nan
    return errors.explained(errors.mean_square(errors.signed()), multioutput, force_finite)


def explained_variance_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Like `r2_score`, but blind to an error that all rows share.

    >>> explained_variance_score([0, 2], [5, 7])
    1.0
    """
    errors = _Errors("explained_variance_score", y_true, y_pred, sample_weight)
    return errors.explained(errors.variance(errors.signed()), multioutput, force_finite)


def mean_poisson_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean of 2 (y log(y / p) - y + p), for counts y and positive predictions p.

    >>> mean_poisson_deviance([0, 3], [1, 3])
    1.0
    """
    errors = _Errors("mean_poisson_deviance", y_true, y_pred, sample_weight)
    errors.require_above(0, "y_pred")
    if errors.truth.min() < 0:
        raise ValueError(
            f"{errors.who}: y_true must not be negative, but holds {errors.truth.min()}"
        )
    truth, predicted = errors.as_tensors()
    logs = (truth / predicted).clamp_(min=sys.float_info.min).log_()
    return float(2 * errors.mean(logs.mul_(truth).sub_(truth - predicted).numpy()).mean())


def mean_gamma_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean of 2 (y / p - log(y / p) - 1), for positive targets y and predictions p.

    >>> mean_gamma_deviance([1, 3], [1, 3])
    0.0
    """
    errors = _Errors("mean_gamma_deviance", y_true, y_pred, sample_weight)
    errors.require_above(0, "y_true", "y_pred")
    truth, predicted = errors.as_tensors()
    ratios = truth / predicted
    logs = ratios.log()
    return float(2 * errors.mean(ratios.sub_(1).sub_(logs).numpy()).mean())
