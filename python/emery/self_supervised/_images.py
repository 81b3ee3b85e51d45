"""Reads each form of image set as batches of floats, (N, C, H, W)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import emery
from emery import Tensor
from emery._parameters import check_argument, integer
from emery.utils.data import DataLoader, TensorDataset, default_collate

_CHANNEL_COUNTS = (1, 3, 4)  # Grey, RGB and RGBA.


def as_images(who: str, batch: Any) -> Tensor:
    """(N, H, W), (N, C, H, W) or (N, H, W, C) as (N, C, H, W), with bytes scaled to [0, 1]."""
    images = emery.as_tensor(batch)
    _check_shape(who, images)
    if images.ndim == 3:
        images = images.unsqueeze(1)
    elif images.shape[1] not in _CHANNEL_COUNTS and images.shape[3] in _CHANNEL_COUNTS:
        images = images.permute(0, 3, 1, 2)
    floats = images.to(emery.get_default_dtype())
    return floats / 255 if images.dtype is emery.uint8 else floats


class ImageSet:
    """An array of images, a tuple (images, labels), or a Dataset of images or of such pairs."""

    def __init__(self, who: str, source: Any) -> None:
        self.who = who
        if isinstance(source, tuple) or hasattr(source, "__array__"):
            images, *labels = map(emery.as_tensor, _as_fields(source))
            _check_shape(who, images)
            source = TensorDataset(images, *labels)
        is_indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        if not is_indexed or isinstance(source, str):
            raise TypeError(
                f"{who}: images must be an array, a tensor or a Dataset with indices, "
                f"but are {type(source).__name__}"
            )
        if len(source) == 0:
            raise ValueError(f"{who}: needs at least one image, but the set is empty")
        self._dataset = source
        first = _as_fields(source[0])
        self.has_labels = len(first) > 1
        self._holds_pillow = not isinstance(first[0], Tensor | np.ndarray)
        self.example = as_images(who, self._stack([first])[0])

    def __len__(self) -> int:
        return len(self._dataset)

    def loader(self, size: int, shuffle: bool) -> DataLoader[Any]:
        check_argument(self.who, "batch_size", size, integer(1))
        # Batch normalisation cannot train on a last batch of one image.
        drop_last = shuffle and len(self) > size and len(self) % size == 1
        collate = self._stack if self._holds_pillow else None
        return DataLoader(self._dataset, size, shuffle, collate_fn=collate, drop_last=drop_last)

    def _stack(self, samples: Sequence[Any]) -> Any:
        read = (
            emery.vision.transforms.functional.to_tensor if self._holds_pillow else emery.as_tensor
        )
        return default_collate([(read(image), *rest) for image, *rest in map(_as_fields, samples)])


class Batches:
    """For each batch of a set, `prepare(images, *labels)`. It can be read repeatedly."""

    def __init__(
        self, images: ImageSet, size: int, shuffle: bool, prepare: Callable[..., Sequence[Tensor]]
    ) -> None:
        self.who, self._loader, self._prepare = images.who, images.loader(size, shuffle), prepare
        # A Trainer's checkpoint reads these, to recognise the data and to save its generators.
        self.dataset, self.batch_size = self._loader.dataset, size

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Sequence[Tensor]]:
        for images, *labels in map(_as_fields, self._loader):
            yield self._prepare(as_images(self.who, images), *labels)


def _check_shape(who: str, images: Tensor) -> None:
    if images.ndim not in (3, 4) or 0 in images.shape:
        raise ValueError(
            f"{who}: images must have the shape (N, H, W), (N, C, H, W) or (N, H, W, C), "
            f"but have {tuple(images.shape)}"
        )


def _as_fields(sample: Any) -> Sequence[Any]:
    return sample if isinstance(sample, tuple | list) else (sample,)
