"""Layers that change the resolution of signals and images."""

from __future__ import annotations

from emery._core import Tensor
from emery._types import Ints
from emery.nn import functional as F
from emery.nn.modules.module import Module

__all__ = ["PixelShuffle", "Upsample"]


class Upsample(Module):
    """`functional.interpolate` with fixed settings.

    >>> emery.nn.Upsample(scale_factor=2)(emery.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2., 2.]]])
    """

    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: float | tuple[float, ...] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        if isinstance(scale_factor, tuple | list):
            scale_factor = tuple(map(float, scale_factor))
        elif scale_factor is not None:
            scale_factor = float(scale_factor)
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        aligns, recomputes = self.align_corners, self.recompute_scale_factor
        return F.interpolate(input, self.size, self.scale_factor, self.mode, aligns, recomputes)

    def extra_repr(self) -> str:
        target = self._settings("size" if self.scale_factor is None else "scale_factor")
        return f"{target}, mode={self.mode!r}"


class PixelShuffle(Module):
    """Moves channels into space: (..., C r^2, H, W) becomes (..., C, H r, W r)."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return self._settings("upscale_factor")
