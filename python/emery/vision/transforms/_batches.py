"""The primitive operations on a DataLoader's whole batch, which stands in for a single image.

A parameter that is a NumPy array has a value for each image; any other applies to them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery.vision.transforms import _on_pillow, _on_tensors
from emery.vision.transforms._arguments import Colour, Margins
from emery.vision.transforms._coordinates import padded_positions, rotation

# ITU-R 601 luma in 16 binary places, as in Pillow.
_LUMA = np.array([19595, 38470, 7471], np.uint32)


@dataclass
class Batch:
    data: Tensor

    def images(self) -> Sequence[Any]:
        """The images that the batch stands for."""
        raise NotImplementedError

    def _singly(self, operation: Callable[..., Any], *parameters: Any) -> list[Any]:
        count = len(self.data)
        columns = [p.tolist() if isinstance(p, np.ndarray) else [p] * count for p in parameters]
        return list(map(operation, self.images(), *columns))


class TensorBatch(Batch):
    """Stands for tensors. `data` is (N, C, H, W)."""

    def images(self) -> Sequence[Tensor]:
        return self.data.unbind()

    def dimensions(self) -> tuple[int, int, int]:
        return _on_tensors.dimensions(self.data)

    def pad(self, *how: Any) -> Batch:
        return TensorBatch(_on_tensors.pad(self.data, *how))

    def crop(self, *box: Any) -> Batch:
        return self._each(_on_tensors.crop, *box)

    def flip(self, *how: Any) -> Batch:
        return self._each(_on_tensors.flip, *how)

    def resize(self, *how: Any) -> Batch:
        return TensorBatch(_on_tensors.resize(self.data, *how))

    def resized_crop(self, *how: Any) -> Batch:
        return self._each(_on_tensors.resized_crop, *how)

    def rotate(self, *how: Any) -> Batch:
        return TensorBatch(_on_tensors.rotate(self.data, *how))

    def grey(self, channels: int) -> Batch:
        return TensorBatch(_on_tensors.grey(self.data, channels))

    def _each(self, operation: Callable[..., Tensor], *parameters: Any) -> Batch:
        if any(isinstance(parameter, np.ndarray) for parameter in parameters):
            return TensorBatch(_core.stack(self._singly(operation, *parameters)))
        return TensorBatch(operation(self.data, *parameters))


class PixelBatch(Batch):
    """Stands for grey or RGB Pillow images. `data` is uint8 (N, H, W, 1 or 3)."""

    def images(self) -> Sequence[Any]:
        return [_on_pillow.from_pixels(pixels) for pixels in self.data]

    def dimensions(self) -> tuple[int, int, int]:
        _, height, width, channels = self.data.shape
        return channels, height, width

    def pad(self, margins: Margins, fill: Colour, mode: str) -> Batch:
        _, height, width = self.dimensions()
        return self._remap(*padded_positions(height, width, margins, mode), fill)

    def crop(self, top: Any, left: Any, height: int, width: int) -> Batch:
        return self._remap(
            np.add.outer(top, np.arange(height)), np.add.outer(left, np.arange(width))
        )

    def flip(self, axis: int, chosen: Any) -> Batch:
        places = [np.arange(length) for length in self.dimensions()[1:]]
        places[axis] = np.where(np.reshape(chosen, (-1, 1)), places[axis][::-1], places[axis])
        return self._remap(places[0], places[1])

    def resize(self, *how: Any) -> Batch:
        _, height, width = self.dimensions()
        return self.resized_crop(0, 0, height, width, *how)

    def resized_crop(self, top: Any, left: Any, height: Any, width: Any, *how: Any) -> Batch:
        (new_height, new_width), mode, _ = how
        if mode.startswith("nearest"):
            return self._remap(_nearest(top, height, new_height), _nearest(left, width, new_width))
        if mode not in ("bilinear", "bicubic"):
            return self._by_pillow(_on_pillow.resized_crop, top, left, height, width, *how)
        boxes, cubic = _table(np.transpose([top, left, height, width])), mode == "bicubic"
        return PixelBatch(_core.resize_images(self.data, boxes, new_height, new_width, cubic))

    def rotate(
        self, angle: Any, mode: str, expand: bool, center: Any, fill: Colour | None
    ) -> Batch:
        if expand or mode not in ("nearest", "bilinear"):
            return self._by_pillow(_on_pillow.rotate, angle, mode, expand, center, fill)
        _, height, width = self.dimensions()
        matrices = _table(rotation(angle, height, width, center).reshape(-1, 6))
        return PixelBatch(
            _core.warp_images(self.data, matrices, mode == "bilinear", self._ink(fill))
        )

    def grey(self, channels: int) -> Batch:
        pixels = self.data.numpy()
        if pixels.shape[3] == 3:
            luma = sum(pixels[..., c].astype(np.uint32) * _LUMA[c] for c in range(3))
            pixels = np.right_shift(luma + (1 << 15), 16).astype(np.uint8)[..., None]
        return PixelBatch(_core.from_numpy(np.concatenate([pixels] * channels, axis=3)))

    def _remap(self, rows: Any, columns: Any, fill: Colour | None = None) -> Batch:
        return PixelBatch(
            _core.remap_images(self.data, _table(rows), _table(columns), self._ink(fill))
        )

    def _ink(self, fill: Colour | None) -> Tensor:
        values = [min(max(int(value), 0), 255) for value in fill or [0] * self.data.size(3)]
        return _table(np.array(values, np.uint8))

    def _by_pillow(self, operation: Callable[..., Any], *parameters: Any) -> Batch:
        results = self._singly(operation, *parameters)
        return PixelBatch(_core.stack([_on_pillow.pixels(image) for image in results]))


def _table(values: Any) -> Tensor:
    return _core.from_numpy(values.reshape(-1, values.shape[-1]))


def _nearest(start: Any, length: Any, new_length: int) -> Any:
    """Adds the steps up one by one, as Pillow does, since their rounding decides the ties."""
    steps = np.repeat(np.reshape(length, (-1, 1)) / new_length, new_length, axis=1)
    steps[:, 0] /= 2
    return np.reshape(start, (-1, 1)) + steps.cumsum(axis=1).astype(np.int64)
