"""Transforms that change an image's type or its values."""

import math
from collections.abc import Sequence
from typing import Any

from emery.vision.transforms import functional
from emery.vision.transforms._arguments import as_range
from emery.vision.transforms._base import Transform, uniform


class ToTensor(Transform):
    """A Pillow image or an array (H, W, C) as a tensor (C, H, W). Bytes are scaled to [0, 1]."""

    def forward(self, pic: Any) -> Any:
        return functional.to_tensor(pic)


class PILToTensor(Transform):
    """A Pillow image's values as they are, (C, H, W)."""

    def forward(self, pic: Any) -> Any:
        return functional.pil_to_tensor(pic)


class ToPILImage(Transform):
    """A tensor (C, H, W) or an array (H, W, C) as a Pillow image. Reals are scaled by 255."""

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, pic: Any) -> Any:
        return functional.to_pil_image(pic, self.mode)

    def _takes_batches(self) -> bool:
        return False


class Normalize(Transform):
    """(x - mean) / std for a real tensor (..., C, H, W), with values for each channel or for all.

    >>> Normalize([1, 2], [1, 4])(emery.full((2, 1, 1), 4.0)).flatten()
    tensor([3.0000, 0.5000])
    """

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean = mean
        self.std = std
        self.inplace = inplace

    def forward(self, tensor: Any) -> Any:
        return functional.normalize(tensor, self.mean, self.std, self.inplace)


class Grayscale(Transform):
    """The luma 0.299 R + 0.587 G + 0.114 B, in one channel or repeated in three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def forward(self, img: Any) -> Any:
        return functional.rgb_to_grayscale(img, self.num_output_channels)


class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by uniform factors, in a random order.

    Each is a range (low, high), or a distance from no change: from 1, or for the hue from 0.

    >>> ColorJitter(brightness=(2, 2))(emery.full((1, 1, 1), 0.25))
    tensor([[[0.5000]]])
    """

    def __init__(
        self,
        brightness: float | Sequence[float] = 0,
        contrast: float | Sequence[float] = 0,
        saturation: float | Sequence[float] = 0,
        hue: float | Sequence[float] = 0,
    ) -> None:
        super().__init__()
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        self.hue = _factors("hue", hue, neutral=0, least=-0.5, most=0.5)

    def forward(self, img: Any) -> Any:
        steps = (
            (functional.adjust_brightness, self.brightness),
            (functional.adjust_contrast, self.contrast),
            (functional.adjust_saturation, self.saturation),
            (functional.adjust_hue, self.hue),
        )
        turns, chances = uniform(img, 2 * len(steps)).reshape(2, -1)
        for number in turns.argsort():
            adjust, bounds = steps[number]
            if bounds is not None:
                img = adjust(img, bounds[0] + (bounds[1] - bounds[0]) * chances[number])
        return img

    def _takes_batches(self) -> bool:
        return False


def _factors(
    name: str,
    given: float | Sequence[float],
    neutral: float = 1,
    least: float = 0,
    most: float = math.inf,
) -> tuple[float, float] | None:
    """The range of a factor, or None if it changes nothing."""
    bounds = (
        given if isinstance(given, Sequence) else (max(neutral - given, least), neutral + given)
    )
    low, high = as_range("ColorJitter", name, bounds)
    if not least <= low <= high <= most:
        raise ValueError(
            f"ColorJitter: {name} must give a rising range from {least} to {most}, but is {given}"
        )
    return None if low == high == neutral else (low, high)
