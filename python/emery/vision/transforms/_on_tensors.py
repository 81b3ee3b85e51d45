"""The primitive operations on a tensor (..., C, H, W). Gradients flow through them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._types import dtype
from emery.nn.functional import interpolate
from emery.vision.transforms._arguments import Colour, Margins
from emery.vision.transforms._coordinates import expanded, padded_positions, rotation

# A resizing matrix is banded. Blocks of this many rows skip most of its zeros.
_BAND_ROWS = 48


def dimensions(image: Tensor) -> tuple[int, int, int]:
    channels, height, width = (1, *image.shape)[-3:]
    return channels, height, width


def pad(image: Tensor, margins: Margins, fill: Colour, mode: str) -> Tensor:
    *lead, height, width = image.shape
    if mode != "constant":
        rows, columns = map(_core.from_numpy, padded_positions(height, width, margins, mode))
        return image.index_select(-2, rows).index_select(-1, columns)
    left, top, right, bottom = margins
    result = image.new_empty((*lead, top + height + bottom, left + width + right))
    result.copy_(_per_channel(fill, image))
    kept = image[..., max(-top, 0) :, max(-left, 0) :]
    inside = result[..., max(top, 0) :, max(left, 0) :]
    rows_kept, columns_kept = map(min, kept.shape[-2:], inside.shape[-2:])
    inside[..., :rows_kept, :columns_kept] = kept[..., :rows_kept, :columns_kept]
    return result


def crop(image: Tensor, top: int, left: int, height: int, width: int) -> Tensor:
    right, bottom = left + width - image.size(-1), top + height - image.size(-2)
    if min(top, left) < 0 or max(right, bottom) > 0:
        return pad(image, (-left, -top, right, bottom), (0,), "constant")
    return image[..., top : top + height, left : left + width]


def flip(image: Tensor, axis: int, chosen: bool) -> Tensor:
    return image.flip(axis) if chosen else image


def resize(image: Tensor, size: tuple[int, int], mode: str, antialias: bool) -> Tensor:
    _check_mode("resize", mode, ("nearest", "nearest-exact", "bilinear", "bicubic"))
    *lead, height, width = image.shape
    values, cubic = _as_real(image), mode == "bicubic"
    shrinks = size[0] < height or size[1] < width
    if antialias and (cubic or (mode == "bilinear" and shrinks)):
        values = _antialiased(_antialiased(values, -2, size[0], cubic), -1, size[1], cubic)
    else:
        values = interpolate(values.reshape(-1, 1, height, width), size, mode=mode)
    return _restored(values.reshape(*lead, *size), image)


def _antialiased(values: Tensor, axis: int, length: int, cubic: bool) -> Tensor:
    parts = []
    for block in _core.resizing_matrix(values.size(axis), length, cubic).split(_BAND_ROWS):
        first, last = np.flatnonzero(block.numpy()[[0, -1]].any(0))[[0, -1]].tolist()
        weights = block[:, first : last + 1].to(values.dtype)
        band = values.narrow(axis, first, last + 1 - first)
        parts.append(weights @ band if axis == -2 else band @ weights.T)
    return _core.cat(parts, axis) if len(parts) > 1 else parts[0]


def resized_crop(image: Tensor, top: int, left: int, height: int, width: int, *how: Any) -> Tensor:
    return resize(crop(image, top, left, height, width), *how)


def rotate(
    image: Tensor,
    angle: Any,
    mode: str,
    expand: bool,
    center: Sequence[float] | None,
    fill: Colour | None,
) -> Tensor:
    """`angle` is a number, or an array with one for each image of (N, C, H, W)."""
    _check_mode("rotate", mode, ("nearest", "bilinear"))
    *lead, height, width = image.shape
    matrix, size = rotation(angle, height, width, center), [height, width]
    if expand:
        matrix, *size = expanded(matrix, height, width)
    # Entries are (N, 1, 1, 1) or (1, 1, 1), to broadcast over channels, rows and columns.
    entries = np.moveaxis(matrix.astype(np.float32), (-2, -1), (0, 1))[..., None, None, None]
    rows, columns = (np.arange(length, dtype=np.float32) + 0.5 for length in size)
    x, y = (a * columns + (b * rows[:, None] + (c - 0.5)) for a, b, c in entries)

    # Whatever lies outside the image is read from a frame of zeros.
    framed = pad(_as_real(image), (1, 1, 1, 1), (0,), "constant").flatten(-2)

    def read(row: Any, column: Any) -> Tensor:
        places = (row.clip(-1, height) + 1).astype(np.int64) * (width + 2)
        places += (column.clip(-1, width) + 1).astype(np.int64)
        index = _core.from_numpy(places).flatten(-2).squeeze(0).expand(*lead, -1)
        return framed.gather(-1, index).view(*lead, *size)

    def weight(array: Any) -> Tensor:
        return _core.from_numpy(array).squeeze(0).to(framed.dtype)

    if mode == "nearest":
        x, y = np.floor(x + 0.5), np.floor(y + 0.5)
        values = read(y, x)
    else:
        left, top = np.floor(x), np.floor(y)
        upper, lower = (
            read(row, left).lerp(read(row, left + 1), weight(x - left)) for row in (top, top + 1)
        )
        values = upper.lerp(lower, weight(y - top))
    if fill is not None and (mode == "bilinear" or any(fill)):
        cover = np.minimum(x + 1, width - x).clip(0, 1) * np.minimum(y + 1, height - y).clip(0, 1)
        values = values * weight(cover) + weight(1 - cover) * _per_channel(fill, values)
    return _restored(values, image)


def grey(image: Tensor, channels: int) -> Tensor:
    if image.ndim < 3 or image.size(-3) not in (1, 3):
        raise TypeError(
            f"rgb_to_grayscale: needs the shape (..., 1 or 3, H, W), but got {tuple(image.shape)}"
        )
    if image.size(-3) == 3:
        red, green, blue = image.split(1, -3)
        result = (0.2989 * red + 0.587 * green + 0.114 * blue).to(image.dtype)
    else:
        result = image.clone()
    return result.expand(*image.shape[:-3], channels, -1, -1).contiguous()


def _check_mode(who: str, mode: str, served: tuple[str, ...]) -> None:
    if mode not in served:
        raise ValueError(f"{who}: a tensor's interpolation is one of {served}, but got {mode!r}")


def _per_channel(fill: Colour, image: Tensor) -> Tensor:
    return _core.tensor(fill, dtype=image.dtype).view((-1, 1, 1) if len(fill) > 1 else ())


def _as_real(image: Tensor) -> Tensor:
    return image if image.dtype is dtype.float64 else image.float()


def _restored(values: Tensor, image: Tensor) -> Tensor:
    """The values in the image's dtype."""
    if image.dtype is dtype.uint8:
        values = values.clamp(0, 255)
    return (values if image.is_floating_point() else values.round()).to(image.dtype)
