"""Where in an image each pixel of a transformed one comes from."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emery.vision.transforms._arguments import Margins


@functools.lru_cache(maxsize=32)
def padded_positions(
    height: int, width: int, margins: Margins, mode: Any
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The source of each row and column. Constant padding comes from outside the image."""

    def along(size: int, before: int, after: int) -> NDArray[np.int64]:
        if mode == "constant":
            return np.arange(-before, size + after)
        kept = np.arange(max(-before, 0), size + min(after, 0))
        padded: NDArray[np.int64] = np.pad(kept, (max(before, 0), max(after, 0)), mode)
        return padded

    left, top, right, bottom = margins
    return along(height, top, bottom), along(width, left, right)


@functools.lru_cache(maxsize=32)
def padded_pieces(height: int, width: int, margins: Margins, mode: str) -> tuple[Any, list[Any]]:
    """`padded_positions`, with the columns in pieces, of which the image's own is a slice."""
    rows, columns = padded_positions(height, width, margins, mode)
    left, _, right, _ = margins
    before, after = columns[: max(left, 0)], columns[len(columns) - max(right, 0) :]
    return rows, [before, slice(max(-left, 0), width + min(right, 0)), after]


def rotation(
    degrees: Any, height: int, width: int, center: Sequence[float] | None
) -> NDArray[np.float64]:
    """For each angle, the 2 x 3 matrix from (x, y, 1) in the turned image to (x, y) in this one."""
    x, y = (width / 2, height / 2) if center is None else center
    radians = -np.radians(np.remainder(degrees, 360.0))
    cos, sin = np.round([np.cos(radians), np.sin(radians)], 15)  # Exact at right angles.
    entries = np.array([cos, sin, cos * -x + sin * -y + x, -sin, cos, sin * x + cos * -y + y])
    return entries.T.reshape(*np.shape(degrees), 2, 3)


def expanded(
    matrix: NDArray[np.float64], height: int, width: int
) -> tuple[NDArray[np.float64], int, int]:
    """The matrix, height and width of a canvas that holds the whole of a turned image."""
    corners = (matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]).round(4)
    new_width, new_height = (math.ceil(max(axis)) - math.floor(min(axis)) for axis in corners)
    origin = matrix @ [(width - new_width) / 2, (height - new_height) / 2, 1]
    return np.column_stack([matrix[:, :2], origin]), new_height, new_width
