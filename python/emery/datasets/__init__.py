"""Small data sets that come with the package, random ones, and readers of data files."""

from emery.datasets._embedded import load_digits, load_iris
from emery.datasets._generators import (
    make_blobs,
    make_circles,
    make_classification,
    make_moons,
    make_regression,
)
from emery.datasets._idx import IdxFolder, ImageSet, load_idx, read_idx
from emery.datasets._texts import load_files, load_imdb

__all__ = [
    "IdxFolder",
    "ImageSet",
    "load_digits",
    "load_files",
    "load_idx",
    "load_imdb",
    "load_iris",
    "make_blobs",
    "make_circles",
    "make_classification",
    "make_moons",
    "make_regression",
    "read_idx",
]
