"""The primitive operations on a tensor (..., C, H, W). Gradients flow through them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._types import dtype
from emery.nn.functional import interpolate
from emery.vision.transforms._arguments import Colour, Margins
from emery.vision.transforms._coordinates import expanded, padded_pieces, padded_positions, rotation


def dimensions(image: Tensor) -> tuple[int, int, int]:
    channels, height, width = (1, *image.shape)[-3:]
    return channels, height, width


def pad(image: Tensor, margins: Margins, fill: Colour, mode: str) -> Tensor:
    *lead, height, width = image.shape
    if mode != "constant":
        if image.dtype in (dtype.float32, dtype.float64) and image.numel():
            return _core.take_grid(image, *_padded_grid(height, width, margins, mode))
        rows, (before, own, after) = padded_pieces(height, width, margins, mode)
        rows, before, after = map(_core.from_numpy, (rows, before, after))
        tall = image.index_select(-2, rows)
        pieces = [tall.index_select(-1, before), tall[..., own], tall.index_select(-1, after)]
        return _core.cat(pieces, -1)
    left, top, right, bottom = margins
    result = image.new_empty((*lead, top + height + bottom, left + width + right))
    result.copy_(_per_channel(fill, image))
    kept = image[..., max(-top, 0) :, max(-left, 0) :]
    inside = result[..., max(top, 0) :, max(left, 0) :]
    rows_kept, columns_kept = map(min, kept.shape[-2:], inside.shape[-2:])
    inside[..., :rows_kept, :columns_kept] = kept[..., :rows_kept, :columns_kept]
    return result


@functools.lru_cache(maxsize=32)
def _padded_grid(height: int, width: int, margins: Margins, mode: str) -> list[Tensor]:
    return [_core.from_numpy(each) for each in padded_positions(height, width, margins, mode)]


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
    # Where nothing shrinks, the antialiased bilinear filter is the plain one, which is quicker.
    shrinks = size[0] < height or size[1] < width
    smooths = bool(antialias) and (mode == "bicubic" or (mode == "bilinear" and shrinks))
    planes = _as_real(image).reshape(-1, 1, height, width)
    values = interpolate(planes, size, mode=mode, antialias=smooths)
    return _restored(values.reshape(*lead, *size), image)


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
    framed, pitch = pad(_as_real(image), (1, 1, 2, 2), (0,), "constant").flatten(-2), width + 3
    if mode == "nearest":
        x, y = np.floor(x + 0.5), np.floor(y + 0.5)
    x, y = x.clip(-1, width), y.clip(-1, height)
    left, top = np.floor(x), np.floor(y)
    places = (top + 1).astype(np.int64) * pitch + (left + 1).astype(np.int64)
    index = _core.from_numpy(places).flatten(-2).squeeze(0).expand(*lead, -1)

    def read(offset: int) -> Tensor:
        return framed[..., offset:].gather(-1, index).view(*lead, *size)

    def weight(array: Any) -> Tensor:
        return _core.from_numpy(array).squeeze(0).to(framed.dtype)

    if mode == "nearest":
        values = read(0)
    else:
        across = weight(x - left)
        upper, lower = (read(row).lerp(read(row + 1), across) for row in (0, pitch))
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
        result = (0.2989 * red).add_(0.587 * green).add_(0.114 * blue).to(image.dtype)
    else:
        result = image.clone()
    return result.expand(*image.shape[:-3], channels, -1, -1).contiguous()


def enhance(image: Tensor, quality: str, factor: float) -> Tensor:
    """Moves away from black, from the mean grey, or from each pixel's own grey."""
    dull = None
    if quality == "contrast":
        dull = _as_real(grey(image, 1)).mean((-3, -2, -1), keepdim=True)
    elif quality == "saturation":
        if dimensions(image)[0] == 1:
            return image
        dull = grey(image, 1)
    blend = factor * image
    if dull is not None:
        blend += (1 - factor) * dull
    return blend.clamp_(0, _white(image)).to(image.dtype)


def turn_hue(image: Tensor, turn: float) -> Tensor:
    if (channels := dimensions(image)[0]) == 1:
        return image
    if channels != 3:
        raise TypeError(f"adjust_hue: needs 1 or 3 channels, but got {tuple(image.shape)}")
    values = _as_real(image)
    red, green, blue = values.split(1, -3)
    top = values.amax(-3, keepdim=True)
    chroma = top - values.amin(-3, keepdim=True)
    # The hue in sixths of a turn from red, times the chroma.
    beyond_red = _core.where(green == top, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = _core.where(red == top, green - blue, beyond_red) / _core.where(chroma > 0, chroma, 1.0)
    sixths = (hue + 6 * turn + _per_channel((5, 3, 1), values)) % 6
    return _restored(top - chroma * _core.minimum(sixths, 4 - sixths).clamp(0, 1), image)


def _white(image: Tensor) -> float:
    return 1 if image.is_floating_point() else np.iinfo(image.numpy().dtype).max


def _check_mode(who: str, mode: str, served: tuple[str, ...]) -> None:
    if mode not in served:
        raise ValueError(f"{who}: a tensor's interpolation is one of {served}, but got {mode!r}")


def _per_channel(fill: Colour, image: Tensor) -> Tensor:
    return _core.tensor(fill, dtype=image.dtype).view((-1, 1, 1) if len(fill) > 1 else ())


def _as_real(image: Tensor) -> Tensor:
    return image if image.dtype is dtype.float64 else image.float()


def _restored(values: Tensor, image: Tensor) -> Tensor:
    """The values, which may be overwritten, in the image's dtype."""
    if image.dtype is dtype.uint8:
        values.clamp_(0, 255)
    return (values if image.is_floating_point() else values.round_()).to(image.dtype)
