"""Image data sets, transforms and helpers, under torchvision's names."""

from emery._lazy import lazy_attributes

__getattr__, __dir__ = lazy_attributes(__name__)
