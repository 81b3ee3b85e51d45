"""Labelled images, read from their publishers' files or from folders."""

from emery._lazy import lazy_attributes

__getattr__, __dir__ = lazy_attributes(
    __name__,
    VisionDataset="emery.vision.datasets.vision",
)
