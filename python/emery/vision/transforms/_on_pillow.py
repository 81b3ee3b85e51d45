"""The primitive operations on a Pillow image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery.vision._pillow import pillow
from emery.vision.transforms._arguments import PILLOW_FILTERS, Colour, Margins
from emery.vision.transforms._coordinates import padded_pieces


def dimensions(image: Any) -> tuple[int, int, int]:
    width, height = image.size
    return len(image.getbands()), height, width


def pixels(image: Any) -> Tensor:
    """The pixels (H, W, C), which may be read-only."""
    channels, height, width = dimensions(image)
    if image.mode in ("L", "RGB"):  # Quicker than the array interface.
        array = np.frombuffer(image.tobytes(), np.uint8)
    else:
        array = np.array(image, np.int32 if image.mode.startswith("I") else None)
        array = array != 0 if image.mode == "1" else array  # Pillow's true is the byte 255.
    return _core.from_numpy(array.reshape(height, width, channels))


def from_pixels(values: Tensor) -> Any:
    array = values.numpy()
    height, width, channels = array.shape
    if array.dtype == np.uint8 and channels == 3:  # Quicker than the array interface.
        return pillow().frombytes("RGB", (width, height), np.ascontiguousarray(array).data)
    return pillow().fromarray(array[..., 0] if channels == 1 else array)


def pad(image: Any, margins: Margins, fill: Colour, mode: str) -> Any:
    width, height = image.size
    if mode == "constant":
        left, top, right, bottom = margins
        size = (left + width + right, top + height + bottom)
        result = pillow().new(image.mode, size, _ink(image, fill))
        result.paste(image, (left, top))
    else:
        rows, pieces = padded_pieces(height, width, margins, mode)
        tall = np.asarray(image).take(rows, 0)
        array = np.concatenate([tall[:, piece] for piece in pieces], 1)
        result = pillow().fromarray(array)
        if result.mode != image.mode:
            result = pillow().frombytes(image.mode, result.size, array.tobytes())
    if image.palette:
        result.putpalette(image.getpalette())
    return result


def crop(image: Any, top: int, left: int, height: int, width: int) -> Any:
    return image.crop((left, top, left + width, top + height))


def flip(image: Any, axis: int, chosen: bool) -> Any:
    ways = pillow().Transpose
    way = ways.FLIP_LEFT_RIGHT if axis == -1 else ways.FLIP_TOP_BOTTOM
    return image.transpose(way) if chosen else image


def resize(image: Any, size: tuple[int, int], mode: str, antialias: bool) -> Any:
    width, height = image.size
    # Quicker than Pillow, and the same as for a batch whatever Pillow's version.
    if image.mode in ("L", "RGB") and mode in ("bilinear", "bicubic"):
        box = _core.tensor([[0, 0, height, width]])
        resized = _core.resize_images(pixels(image)[None], box, *size, mode == "bicubic")
        result = from_pixels(resized[0])
        result.info = image.info.copy()
        return result
    return image.resize(size[::-1], _filter(mode))


def resized_crop(image: Any, top: int, left: int, height: int, width: int, *how: Any) -> Any:
    return resize(crop(image, top, left, height, width), *how)


def rotate(
    image: Any,
    angle: float,
    mode: str,
    expand: bool,
    center: Sequence[float] | None,
    fill: Colour | None,
) -> Any:
    return image.rotate(angle, _filter(mode), expand, center, fillcolor=fill and _ink(image, fill))


def grey(image: Any, channels: int) -> Any:
    result = image.convert("L")
    return result if channels == 1 else result.convert("RGB")


def enhance(image: Any, quality: str, factor: float) -> Any:
    from PIL import ImageEnhance

    enhancers = {
        "brightness": ImageEnhance.Brightness,
        "contrast": ImageEnhance.Contrast,
        "saturation": ImageEnhance.Color,
    }
    return enhancers[quality](_without_palette(image)).enhance(factor)


def turn_hue(image: Any, turn: float) -> Any:
    image = _without_palette(image)
    if dimensions(image)[0] == 1:
        return image
    hue, *others = image.convert("HSV").split()
    hue = hue.point([(level + int(turn * 255)) % 256 for level in range(256)])
    return pillow().merge("HSV", (hue, *others)).convert(image.mode)


def _without_palette(image: Any) -> Any:
    return image.convert() if image.mode == "P" else image


def _filter(mode: str) -> int:
    return PILLOW_FILTERS.index(mode.removesuffix("-exact"))


def _ink(image: Any, fill: Colour) -> Any:
    values = fill if image.mode == "F" else tuple(map(int, fill))
    return values if len(values) > 1 else values[0]
