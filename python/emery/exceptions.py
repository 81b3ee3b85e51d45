"""The errors and warnings of estimators."""

__all__ = [
    "ConvergenceWarning",
    "DataConversionWarning",
    "FitFailedWarning",
    "NotFittedError",
    "UndefinedMetricWarning",
]


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """A fit ended without reaching what was asked of it."""


class DataConversionWarning(UserWarning):
    """The data came in an unusual form, and was converted."""


class FitFailedWarning(RuntimeWarning):
    """A fit in a search or a cross-validation raised an error, and scored `error_score`."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value for this data, and another was put in its place."""
