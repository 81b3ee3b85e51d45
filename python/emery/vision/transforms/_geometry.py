"""Transforms that move pixels. Parameters are drawn alike for one image and for a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emery.vision.transforms import functional
from emery.vision.transforms._arguments import (
    Fill,
    Interpolation,
    InterpolationMode,
    Size,
    as_interpolation,
    as_margins,
    as_range,
    as_sides,
    as_size,
)
from emery.vision.transforms._base import Transform, plain, uniform
from emery.vision.transforms._batches import Batch

_BOX_ATTEMPTS = 10


class Resize(Transform):
    """Resizes to (height, width), or so that the shorter side is `size`.

    `max_size` then limits the longer side. Pillow images are always antialiased.

    >>> Resize(20)(emery.zeros(3, 40, 60)).shape
    emery.Size([3, 20, 30])
    """

    def __init__(
        self,
        size: Size,
        interpolation: Interpolation = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        as_sides("Resize", size)
        self.size = size
        self.interpolation = as_interpolation("Resize", interpolation)
        self.max_size = max_size
        self.antialias = antialias

    def forward(self, img: Any) -> Any:
        return functional.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(Transform):
    """The middle of the image, padded with zeros if that is too small.

    >>> CenterCrop((1, 2))(emery.arange(12).view(1, 3, 4))
    tensor([[[5, 6]]])
    """

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = as_size("CenterCrop", size)

    def forward(self, img: Any) -> Any:
        return functional.center_crop(img, self.size)


class Pad(Transform):
    """Adds margins: one for all sides, (sides, top and bottom) or (left, top, right, bottom).

    `padding_mode` is 'constant' (with `fill`), 'edge', 'reflect' or 'symmetric'.

    >>> Pad((2, 0), padding_mode="reflect")(emery.tensor([[[1, 2, 3]]]))
    tensor([[[3, 2, 1, 2, 3, 2, 1]]])
    """

    def __init__(self, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        as_margins("Pad", padding, padding_mode)
        self.padding = padding
        self.fill = fill
        self.padding_mode = padding_mode

    def forward(self, img: Any) -> Any:
        return functional.pad(img, self.padding, self.fill, self.padding_mode)


class RandomCrop(Transform):
    """A box of the given size at a random place, after padding as in `Pad`.

    >>> RandomCrop(32, padding=4)(emery.zeros(3, 32, 32)).shape
    emery.Size([3, 32, 32])
    """

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        self.size = as_size("RandomCrop", size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    @staticmethod
    def get_params(img: Any, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """A random (top, left, height, width)."""
        _, height, width = functional.get_dimensions(img)
        rows, columns = output_size
        if rows > height or columns > width:
            raise ValueError(
                f"RandomCrop: a crop of {rows} x {columns} is larger than the image, "
                f"{height} x {width}; set pad_if_needed"
            )
        places = uniform(img, 2).T * (height - rows + 1, width - columns + 1)
        top, left = plain(places.T.astype(np.int64))
        return top, left, rows, columns

    def forward(self, img: Any) -> Any:
        if self.padding is not None:
            img = functional.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            _, height, width = functional.get_dimensions(img)
            lacking = (max(self.size[1] - width, 0), max(self.size[0] - height, 0))
            if any(lacking):
                img = functional.pad(img, lacking, self.fill, self.padding_mode)
        return functional.crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(Transform):
    """A random box, resized to `size`.

    Its share of the area is uniform in `scale`, and its width over height log-uniform in `ratio`.

    >>> RandomResizedCrop(16)(emery.zeros(3, 40, 60)).shape
    emery.Size([3, 16, 16])
    """

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Interpolation = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size = as_size("RandomResizedCrop", size)
        self.scale = as_range("RandomResizedCrop", "scale", scale)
        self.ratio = as_range("RandomResizedCrop", "ratio", ratio)
        if min(self.scale) < 0 or min(self.ratio) <= 0:
            raise ValueError(
                f"RandomResizedCrop: scale and ratio must be positive, but are {scale} and {ratio}"
            )
        self.interpolation = as_interpolation("RandomResizedCrop", interpolation)
        self.antialias = antialias

    @staticmethod
    def get_params(
        img: Any, scale: Sequence[float], ratio: Sequence[float]
    ) -> tuple[int, int, int, int]:
        """A random (top, left, height, width), or a central one if ten attempts do not fit."""
        _, height, width = functional.get_dimensions(img)
        chances = uniform(img, 2 * _BOX_ATTEMPTS + 2)
        shares = scale[0] + (scale[1] - scale[0]) * chances[:_BOX_ATTEMPTS]
        aspects = ratio[0] * (ratio[1] / ratio[0]) ** chances[_BOX_ATTEMPTS:-2]
        widths = np.sqrt(height * width * shares * aspects)
        heights, widths = np.rint(widths / aspects), np.rint(widths)
        fits = (heights <= height) & (widths <= width) & (heights * widths > 0)
        first = (fits.argmax(0), *map(np.arange, fits.shape[1:]))
        rows, columns = heights[first], widths[first]
        top, left = chances[-2] * (height - rows + 1), chances[-1] * (width - columns + 1)
        box = np.array([top, left, rows, columns], np.int64)
        if np.count_nonzero(fits[first]) < fits[first].size:
            box = np.where(fits[first][..., None], box.T, _central_box(height, width, ratio)).T
        top, left, rows, columns = plain(box)
        return top, left, rows, columns

    def forward(self, img: Any) -> Any:
        box = self.get_params(img, self.scale, self.ratio)
        return functional.resized_crop(img, *box, self.size, self.interpolation, self.antialias)


def _central_box(height: int, width: int, ratio: Sequence[float]) -> tuple[int, int, int, int]:
    """The largest box whose width over height is within `ratio`."""
    rows = max(min(height, round(width / min(ratio))), 1)
    columns = max(min(width, round(height * max(ratio))), 1)
    return (height - rows) // 2, (width - columns) // 2, rows, columns


class _RandomFlip(Transform):
    _axis: int

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def forward(self, img: Any) -> Any:
        return functional._flip(img, self._axis, plain(uniform(img, 1))[0] < self.p)


class RandomHorizontalFlip(_RandomFlip):
    """Exchanges left and right with probability `p`.

    >>> RandomHorizontalFlip(p=1)(emery.tensor([[[1, 2, 3]]]))
    tensor([[[3, 2, 1]]])
    """

    _axis = -1


class RandomVerticalFlip(_RandomFlip):
    """Exchanges top and bottom with probability `p`."""

    _axis = -2


class RandomRotation(Transform):
    """Turns anticlockwise by an angle that is uniform in (low, high) or (-degrees, degrees).

    `center` is (x, y), by default the middle. With `expand` the result holds the whole image.

    >>> RandomRotation((90, 90))(emery.tensor([[[1, 2], [3, 4]]])).tolist()
    [[[2, 4], [1, 3]]]
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Interpolation = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
    ) -> None:
        super().__init__()
        if not isinstance(degrees, Sequence):
            if degrees < 0:
                raise ValueError(f"RandomRotation: a single angle cannot be negative: {degrees}")
            degrees = (-degrees, degrees)
        self.degrees = [float(angle) for angle in as_range("RandomRotation", "degrees", degrees)]
        self.interpolation = as_interpolation("RandomRotation", interpolation)
        self.expand = expand
        self.center = center
        self.fill = fill or 0

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        """A random angle."""
        angle: float = _angle(None, degrees)
        return angle

    def forward(self, img: Any) -> Any:
        degrees = self.degrees
        angle = _angle(img, degrees) if isinstance(img, Batch) else self.get_params(degrees)
        return functional.rotate(
            img, angle, self.interpolation, self.expand, self.center, self.fill
        )

    def _takes_batches(self) -> bool:
        return not self.expand and super()._takes_batches()  # Expanded images differ in size.


def _angle(image: Any, degrees: Sequence[float]) -> Any:
    return degrees[0] + (degrees[1] - degrees[0]) * plain(uniform(image, 1))[0]
