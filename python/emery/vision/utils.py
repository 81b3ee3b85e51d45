"""Laying images out in a grid, and saving them."""

import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from emery import _core
from emery._core import Tensor
from emery._files import replacing
from emery._types import dtype
from emery.vision._pillow import pillow
from emery.vision.transforms.functional import to_pil_image

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Images (N, C, H, W), or a list of them, as one image with `nrow` in each row.

    Grey images get three channels. `normalize` maps `value_range` to [0, 1]; by default that is
    the range of all the images or, with `scale_each`, of each one.

    >>> make_grid(emery.zeros(6, 1, 8, 8), nrow=3).shape
    emery.Size([3, 22, 32])
    """
    if isinstance(tensor, Sequence) and all(isinstance(image, Tensor) for image in tensor):
        tensor = _core.stack(tensor)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"make_grid: needs a tensor or a list of them, but got {type(tensor)}")
    if not (2 <= tensor.ndim <= 4 and tensor.numel() and nrow > 0 and padding >= 0):
        raise ValueError(
            "make_grid: needs images (N, C, H, W), a positive nrow and no negative padding, "
            f"but got {tuple(tensor.shape)}, {nrow=} and {padding=}"
        )
    images = tensor.detach()[(None,) * (4 - tensor.ndim)]
    if normalize:
        parts = images.split(1) if scale_each else [images]
        images = _core.cat([_to_unit_range(part, value_range) for part in parts])
    if images.size(1) == 1:
        images = images.repeat(1, 3, 1, 1)
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    down, across = height + padding, width + padding
    shape = (channels, -(-count // columns) * down + padding, columns * across + padding)
    grid = images.new_full(shape, pad_value)
    for number, image in enumerate(images):
        top, left = number // columns * down + padding, number % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def _to_unit_range(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (float(images.min()), float(images.max()))
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: str | os.PathLike[str] | BinaryIO,
    format: str | None = None,
    **kwargs: Any,
) -> None:
    """Writes `make_grid(tensor, **kwargs)`, whose values lie in [0, 1], to a path or a file.

    The `format`, such as "png", is by default that of the file's extension.

    >>> save_image(emery.rand(6, 3, 8, 8), "samples.png", nrow=3)
    """
    grid = make_grid(tensor, **kwargs)
    if grid.dtype is dtype.uint8:
        raise TypeError("save_image: needs values in [0, 1], but got uint8; divide them by 255")
    image = to_pil_image((grid.float() * 255 + 0.5).clamp(0, 255).byte())
    if not isinstance(fp, str | os.PathLike):
        image.save(fp, format)
        return
    format = format or pillow().registered_extensions().get(os.path.splitext(fp)[1].lower())
    if format is None:
        raise ValueError(f"save_image: {os.fspath(fp)!r} has no image extension; give a format")
    with replacing(fp) as file:
        image.save(file, format)
