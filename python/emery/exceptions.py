"""The errors and warnings of estimators."""

__all__ = ["ConvergenceWarning", "DataConversionWarning", "NotFittedError"]


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """A fit ended without reaching what was asked of it."""


class DataConversionWarning(UserWarning):
    """The data came in an unusual form, and was converted."""
