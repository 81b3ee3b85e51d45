"""Data loading and other helpers."""

from emery._lazy import lazy_attributes

__getattr__, __dir__ = lazy_attributes(__name__)
