"""Reads a whole batch of an in-memory set, and transforms its images together."""

from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery.utils.data import default_collate
from emery.vision.transforms._batches import PixelBatch, TensorBatch
from emery.vision.transforms._compose import split_for_batches


def read_batch(dataset: Any, positions: Tensor) -> Any:
    """What `default_collate` makes of the samples at `positions`."""
    places = positions.tolist()
    together, singly = split_for_batches(dataset.transform)
    if not (together.transforms and _holds_pixels(dataset.data)):
        return default_collate([dataset[place] for place in places])

    pixels = _core.from_numpy(np.asarray(dataset.data)[positions.numpy()])
    batch = together(PixelBatch(pixels if pixels.ndim == 4 else pixels.unsqueeze(3)))
    if isinstance(dataset.targets, Tensor):
        targets = dataset.targets[positions].long().flatten().tolist()
    else:
        targets = [int(dataset.targets[place]) for place in places]
    relabel = dataset.target_transform or _unchanged
    if singly.transforms or not isinstance(batch, TensorBatch):
        samples = zip(batch.images(), targets, strict=True)
        return default_collate([(singly(image), relabel(target)) for image, target in samples])
    return [batch.data.contiguous(), default_collate(list(map(relabel, targets)))]


def _unchanged(target: Any) -> Any:
    return target


def _holds_pixels(data: Any) -> bool:
    if not isinstance(data, Tensor | np.ndarray):
        return False
    array = np.asarray(data)
    return array.dtype == np.uint8 and array.ndim >= 3 and array.shape[3:] in ((), (3,))
