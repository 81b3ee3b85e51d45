"""Data loading and other helpers."""

from emery._lazy import lazy_attributes

__getattr__, __dir__ = lazy_attributes(
    __name__,
    resample="emery.utils._resample",
    shuffle="emery.utils._resample",
    check_array="emery.utils.validation",
    check_X_y="emery.utils.validation",
)
