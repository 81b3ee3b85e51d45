"""Standardises each column of a table, or each channel of a set of images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_array, check_matrix

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

# The arithmetic is in float64, on blocks that stay in cache, so bytes are never widened at once.
_BLOCK_VALUES = 1 << 16


def check_examples(who: str, data: Any) -> NDArray[Any]:
    """Return finite numbers as a table (N, features) or as images (N, C, H, W).

    Of the first and last axes of a colour image, the shorter holds the channels.
    """
    array = check_array(who, data)
    if array.ndim <= 2:
        matrix: NDArray[Any] = check_matrix(who, array)
        return matrix
    if array.ndim > 4 or array.size == 0:
        raise ValueError(f"{who}: X must be a table or images, but has shape {array.shape}")
    if array.ndim == 3:
        return array[:, None]
    channels_last = array.ndim == 4 and array.shape[3] < array.shape[1]
    return array.transpose(0, 3, 1, 2) if channels_last else array


def fit_scaling(examples: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the standard deviation along axis 1. A constant is only centred."""
    axes = (0, *range(2, examples.ndim))
    spread = examples.max(axes).astype(np.float64) - examples.min(axes)
    mean = examples.mean(axes, np.float64)
    # Measured in spreads, the squares neither overflow nor vanish, whatever the feature's unit.
    centre, unit = (_along_axis_1(x, examples) for x in (mean, np.where(spread, spread, 1)))
    offsets = ((examples[rows] - centre) / unit for rows in _blocks(examples))
    squares = sum(np.square(block).sum(axes) for block in offsets)
    deviation = spread * np.sqrt(squares / (examples.size // len(mean)))
    return mean, np.where(deviation, deviation, 1)


def standardise(
    examples: NDArray[Any], mean: NDArray[np.float64], scale: NDArray[np.float64]
) -> NDArray[np.float32]:
    mean, scale = _along_axis_1(mean, examples), _along_axis_1(scale, examples)
    scaled = np.empty(examples.shape, np.float32)
    for rows in _blocks(examples):
        scaled[rows] = (examples[rows] - mean) / scale
    return scaled


def _along_axis_1(values: NDArray[np.float64], examples: NDArray[Any]) -> NDArray[np.float64]:
    return values.reshape(-1, *[1] * (examples.ndim - 2))


def _blocks(examples: NDArray[Any]) -> Iterator[slice]:
    rows = max(1, _BLOCK_VALUES // examples[0].size)
    return (slice(start, start + rows) for start in range(0, len(examples), rows))
