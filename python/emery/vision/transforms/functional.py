"""The transforms as functions of given parameters, for Pillow images and tensors (..., C, H, W)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._parameters import check_argument, real
from emery._types import dtype
from emery.vision._pillow import pillow
from emery.vision.transforms import _on_pillow, _on_tensors
from emery.vision.transforms._arguments import (
    Fill,
    Interpolation,
    InterpolationMode,
    Size,
    as_colour,
    as_interpolation,
    as_margins,
    as_range,
    as_sides,
    as_size,
)
from emery.vision.transforms._batches import Batch, PixelBatch, TensorBatch

__all__ = [
    "InterpolationMode",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "center_crop",
    "crop",
    "get_dimensions",
    "get_image_num_channels",
    "get_image_size",
    "hflip",
    "normalize",
    "pad",
    "pil_to_tensor",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "to_grayscale",
    "to_pil_image",
    "to_tensor",
    "vflip",
]

# For each number of channels, the modes that bytes can have, with the default first.
_BYTE_MODES = {1: ("L",), 2: ("LA",), 3: ("RGB", "YCbCr", "HSV"), 4: ("RGBA", "CMYK", "RGBX")}


def _primitives(who: str, image: Any) -> Any:
    """The namespace that holds `crop`, `resize` and so on for this kind of image."""
    if isinstance(image, Tensor):
        if image.ndim >= 2:
            return _on_tensors
    elif isinstance(image, Batch):
        return type(image)
    elif isinstance(image, pillow().Image):
        return _on_pillow
    raise TypeError(f"{who}: needs a Pillow image or a tensor (..., H, W), but got {_kind(image)}")


def _kind(image: Any) -> str:
    if isinstance(image, Batch):
        image = image.images()[0]
    shape = f" of shape {tuple(image.shape)}" if hasattr(image, "shape") else ""
    return type(image).__name__ + shape


def get_dimensions(img: Any) -> list[int]:
    """[channels, height, width]."""
    return list(_primitives("transforms", img).dimensions(img))


def get_image_size(img: Any) -> list[int]:
    """[width, height]."""
    return get_dimensions(img)[:0:-1]


def get_image_num_channels(img: Any) -> int:
    """The number of channels; a palette image has one."""
    return get_dimensions(img)[0]


def _pixels(who: str, image: Any) -> Tensor:
    if isinstance(image, PixelBatch):
        return image.data
    if isinstance(image, Tensor | Batch) or not isinstance(image, pillow().Image):
        raise TypeError(f"{who}: needs a Pillow image, but got {_kind(image)}")
    return _on_pillow.pixels(image)


def pil_to_tensor(pic: Any) -> Any:
    """A Pillow image's values as they are, (C, H, W)."""
    planes = _pixels("pil_to_tensor", pic).movedim(-1, -3)
    return TensorBatch(planes) if isinstance(pic, Batch) else planes.clone()


def to_tensor(pic: Any) -> Any:
    """A Pillow image or an array (H, W, C) as a tensor (C, H, W). Bytes are scaled to [0, 1].

    >>> to_tensor(np.array([[0, 51, 255]], np.uint8))
    tensor([[[0.0000, 0.2000, 1.0000]]])
    """
    if not isinstance(pic, np.ndarray):
        pixels = _pixels("to_tensor", pic)
        pixels = pixels.byte() * 255 if pixels.dtype is dtype.bool else pixels
    elif pic.ndim in (2, 3):
        pixels = _core.share_or_copy(np.ascontiguousarray(np.atleast_3d(pic)))
    else:
        raise ValueError(f"to_tensor: an array must be (H, W) or (H, W, C), but is {pic.shape}")
    stack = pixels if isinstance(pic, Batch) else pixels.unsqueeze(0)
    kind = _core.get_default_dtype()
    if stack.dtype is dtype.uint8 and kind is dtype.float32 and stack.size(3) in (1, 3):
        planes = _core.images_to_planes(stack)
    else:
        planes = stack.permute(0, 3, 1, 2).contiguous()
        planes = planes.to(kind).div_(255) if planes.dtype is dtype.uint8 else planes
    return TensorBatch(planes) if isinstance(pic, Batch) else planes[0]


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """A tensor (C, H, W) or an array (H, W, C) as a Pillow image. Reals are scaled by 255."""
    if not isinstance(pic, Tensor | np.ndarray):
        raise TypeError(f"to_pil_image: needs a tensor or an array, but got {_kind(pic)}")
    if isinstance(pic, Tensor):
        array = (pic.permute(1, 2, 0) if pic.ndim == 3 else pic).detach().numpy()
    else:
        array = pic
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] not in _BYTE_MODES:
        raise ValueError(f"to_pil_image: needs one image of 1 to 4 channels, but got {_kind(pic)}")
    if array.dtype.kind == "f" and mode != "F":
        array = (array * 255).astype(np.uint8)
    height, width, channels = array.shape
    wide_mode = {"int16": "I;16", "int32": "I", "float32": "F"}.get(array.dtype.name)
    if array.dtype != np.uint8 and not (wide_mode and channels == 1):
        raise TypeError(f"to_pil_image: no mode has {channels} channels of {array.dtype}")
    modes = (wide_mode,) if wide_mode else _BYTE_MODES[channels]
    if mode is not None and mode not in modes:
        raise ValueError(f"to_pil_image: this image's mode is one of {modes}, but got {mode!r}")
    return pillow().frombytes(mode or modes[0], (width, height), array.tobytes())


def normalize(tensor: Any, mean: Any, std: Any, inplace: bool = False) -> Any:
    """(tensor - mean) / std, with one mean and deviation for each channel or for all."""
    if isinstance(tensor, TensorBatch):
        return TensorBatch(normalize(tensor.data, mean, std, inplace))
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        got = tensor.dtype if isinstance(tensor, Tensor) else _kind(tensor)
        raise TypeError(f"normalize: needs a real tensor, but got {got}; put ToTensor first")
    if tensor.ndim < 3:
        raise ValueError(f"normalize: needs the shape (..., C, H, W), but got {_kind(tensor)}")
    shift, scale = (_channel_values(values, tensor) for values in (mean, std))
    if not scale.all():
        raise ValueError(f"normalize: std must not be zero, but is {std}")
    return (tensor.sub_(shift) if inplace else tensor - shift).div_(scale)


def _channel_values(given: Any, image: Tensor) -> Tensor:
    kind = image.dtype
    values = given.to(kind) if isinstance(given, Tensor) else _core.tensor(given, dtype=kind)
    if values.ndim != 1:
        return values
    if len(values) not in (1, image.size(-3)):
        raise RuntimeError(
            f"normalize: the image has {image.size(-3)} channels, but got the values {given}"
        )
    return values.view(-1, 1, 1)


def pad(img: Any, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> Any:
    """Adds margins: one for all sides, (sides, top and bottom) or (left, top, right, bottom)."""
    on = _primitives("pad", img)
    channels, height, width = on.dimensions(img)
    left, top, right, bottom = margins = as_margins("pad", padding, padding_mode)
    if min(left + width + right, top + height + bottom) <= 0:
        raise ValueError(f"pad: padding of {padding} leaves nothing of {height} x {width} pixels")
    return on.pad(img, margins, as_colour("pad", fill, channels), padding_mode)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """The given box. Any part of it outside the image is zero."""
    return _primitives("crop", img).crop(img, top, left, height, width)


def center_crop(img: Any, output_size: Size) -> Any:
    """The middle of the image, padded with zeros if that is too small."""
    size = as_size("center_crop", output_size)
    spare = (old - new for old, new in zip(get_dimensions(img)[1:], size, strict=True))
    top, left = (round(room / 2) if room >= 0 else -(-room // 2) for room in spare)
    return crop(img, top, left, *size)


def _flip(image: Any, axis: int, chosen: Any = True) -> Any:
    return _primitives("flip", image).flip(image, axis, chosen)


def hflip(img: Any) -> Any:
    """Exchanges left and right."""
    return _flip(img, -1)


def vflip(img: Any) -> Any:
    """Exchanges top and bottom."""
    return _flip(img, -2)


def _new_size(height: int, width: int, size: Size, max_size: int | None) -> tuple[int, int]:
    sides = as_sides("resize", size)
    if max_size is not None and (len(sides) == 2 or max_size <= sides[0]):
        raise ValueError(
            f"resize: max_size needs a single size below it, but got {size=} and {max_size=}"
        )
    if len(sides) == 2:
        return sides[0], sides[1]
    if not height or not width:
        raise ValueError(f"resize: the image is empty, {height} x {width}")
    short, long = sides[0], int(sides[0] * max(height, width) / min(height, width))
    if max_size is not None and long > max_size:
        short, long = max(int(max_size * short / long), 1), max_size
    return (long, short) if width <= height else (short, long)


def resize(
    img: Any,
    size: Size,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    """Resizes to (height, width), or so that the shorter side is `size`.

    `max_size` then limits the longer side. Pillow images are always antialiased.

    >>> resize(emery.zeros(3, 40, 60), 20).shape
    emery.Size([3, 20, 30])
    """
    on, mode = _primitives("resize", img), as_interpolation("resize", interpolation).value
    _, height, width = on.dimensions(img)
    new_size = _new_size(height, width, size, max_size)
    return img if new_size == (height, width) else on.resize(img, new_size, mode, antialias)


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Any:
    """`crop`, then `resize`."""
    mode = as_interpolation("resized_crop", interpolation).value
    how = (_new_size(height, width, size, None), mode, antialias)
    return _primitives("resized_crop", img).resized_crop(img, top, left, height, width, *how)


def rotate(
    img: Any,
    angle: float,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = None,
) -> Any:
    """Turns anticlockwise by `angle` degrees about `center` (x, y), by default the middle.

    With `expand` the result grows to hold the whole image.
    """
    on, mode = _primitives("rotate", img), as_interpolation("rotate", interpolation).value
    if not isinstance(img, Batch) and not math.isfinite(angle := float(angle)):
        raise ValueError(f"rotate: the angle must be finite, but is {angle}")
    colour = None if fill is None else as_colour("rotate", fill, on.dimensions(img)[0])
    pivot = None if center is None else as_range("rotate", "center", center)
    return on.rotate(img, angle, mode, expand, pivot, colour)


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luma 0.299 R + 0.587 G + 0.114 B, in one channel or repeated in three."""
    if num_output_channels not in (1, 3):
        raise ValueError(
            f"rgb_to_grayscale: num_output_channels must be 1 or 3, but is {num_output_channels}"
        )
    return _primitives("rgb_to_grayscale", img).grey(img, num_output_channels)


to_grayscale = rgb_to_grayscale


def _enhance(image: Any, quality: str, factor: float) -> Any:
    who = f"adjust_{quality}"
    check_argument(who, f"{quality}_factor", factor := float(factor), real(0))
    return _primitives(who, image).enhance(image, quality, factor)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """0 gives black, 1 the image itself, and 2 twice its values."""
    return _enhance(img, "brightness", brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """0 gives the mean grey, 1 the image itself, and 2 twice the difference."""
    return _enhance(img, "contrast", contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """0 gives the image in grey, 1 the image itself, and 2 twice the difference."""
    return _enhance(img, "saturation", saturation_factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Moves each colour by -0.5 to 0.5 of a turn, from red towards green.

    >>> adjust_hue(emery.tensor([1.0, 0, 0]).view(3, 1, 1), 0.5).flatten()
    tensor([0., 1., 1.])
    """
    check_argument("adjust_hue", "hue_factor", turn := float(hue_factor), real(-0.5, 0.5))
    return _primitives("adjust_hue", img).turn_hue(img, turn)
