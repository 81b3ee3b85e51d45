"""Finds the examples that a name or a path stands for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from emery import datasets
from emery.datasets._idx import is_idx_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

Source: TypeAlias = str | os.PathLike[str]


class Examples(NamedTuple):
    """`inputs` (samples, ...) and, if they are known, `labels` (samples,)."""

    inputs: NDArray[Any]
    labels: NDArray[Any] | None

    def take(self, rows: NDArray[Any]) -> Examples:
        return Examples(self.inputs[rows], None if self.labels is None else self.labels[rows])


def read_examples(source: Source) -> dict[str, Examples]:
    """The sets in "digits", "iris", a folder of IDX files or one IDX file of images.

    The keys are "train" and then "test", for the sets that exist. Data that comes undivided is
    "train".

    >>> read_examples("digits")["train"].inputs.shape
    (1797, 8, 8)
    """
    if source == "digits":
        digits = datasets.load_digits()
        return {"train": Examples(digits.images, digits.target)}
    if source == "iris":
        iris = datasets.load_iris()
        return {"train": Examples(iris.data, iris.target_names[iris.target])}
    if os.path.isdir(source):
        sets = datasets.load_idx(source)._asdict()
        return {name: Examples(*found) for name, found in sets.items() if found}
    if not os.path.exists(source):
        raise FileNotFoundError(
            f"the data must be digits, iris, a file or a folder, but '{source}' does not exist"
        )
    return {"train": Examples(datasets.read_idx(source), None)}


def is_table(data: Any) -> bool:
    """Whether `data` is a data frame, or the path of a file that is not named like an IDX file."""
    if not isinstance(data, str | os.PathLike):
        return hasattr(data, "columns")
    if data in ("digits", "iris") or os.path.isdir(data):
        return False
    return os.path.exists(data) and not is_idx_name(os.path.basename(data))


def is_part_of(path: Source, source: Source) -> bool:
    """Whether reading `source` reads the file at `path`."""
    if not (os.path.exists(path) and os.path.exists(source)):
        return False
    if not os.path.isdir(source):
        return os.path.samefile(path, source)
    inputs = (file for file in Path(source).iterdir() if is_idx_name(file.name))
    return any(file.samefile(path) for file in inputs)
