"""Transforms that change an image's type or its values."""

from typing import Any

from emery.vision.transforms import functional
from emery.vision.transforms._base import Transform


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
