"""The base classes of image data sets."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from emery._core import Tensor
from emery.utils.data.dataset import Dataset
from emery.vision._pillow import pillow

Transform = Callable[[Any], Any]


class VisionDataset(Dataset[Any]):
    """Images and their targets. A subclass defines `__getitem__` and `__len__`.

    `transform` is for the image and `target_transform` for the target; `transforms`, which takes
    and returns both, can be given in their place.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        transforms: Callable[[Any, Any], Any] | None = None,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
    ) -> None:
        has_separate = transform is not None or target_transform is not None
        if transforms is not None and has_separate:
            raise ValueError(
                f"{type(self).__name__}: give transforms, or transform and target_transform, "
                "but not both"
            )
        self.root: Any = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform = transform
        self.target_transform = target_transform
        self.transforms = self._transformed if has_separate else transforms

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}"]
        if self.root is not None:
            lines.append(f"Root location: {self.root}")
        lines += self.extra_repr().splitlines()
        if self.transform is not None:
            lines += f"Transform: {self.transform!r}".splitlines()
        if self.target_transform is not None:
            lines += f"Target transform: {self.target_transform!r}".splitlines()
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])


class InMemoryImages(VisionDataset):
    """Images of one size, held in memory. A sample is a Pillow image and an int.

    A subclass sets `data`, a uint8 tensor or array (N, H, W) or (N, H, W, 3), and `targets`, a
    tensor or list of N integers. Users may replace either.
    """

    data: Any
    targets: Any

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = pillow().fromarray(np.asarray(self.data[index]))
        return self._transformed(image, int(self.targets[index]))

    def __len__(self) -> int:
        return len(self.data)

    def _gather(self, positions: Tensor) -> Any:
        """DataLoader's way to a collated batch."""
        from emery.vision.datasets._batched import read_batch

        return read_batch(self, positions)
