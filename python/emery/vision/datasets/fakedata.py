"""Random images, for trying a program without data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emery._parameters import Rule, check_argument, integer
from emery.vision._pillow import pillow
from emery.vision.datasets.vision import Transform, VisionDataset

_IMAGE_SIZE = Rule(
    "(channels, height, width) with 1 to 4 channels, or (height, width)",
    lambda size: (
        isinstance(size, Sequence)
        and all(map(integer(1).accepts, size))
        and (len(size) == 2 or (len(size) == 3 and size[0] <= 4))
    ),
)


class FakeData(VisionDataset):
    """`size` Pillow images of noise with random labels, each fixed by its index + `random_offset`.

    >>> image, label = FakeData(100, (3, 24, 32))[0]
    >>> image.mode, image.size
    ('RGB', (32, 24))
    """

    def __init__(
        self,
        size: int = 1000,
        image_size: Sequence[int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        check_argument("FakeData", "size", size, integer(0))
        check_argument("FakeData", "image_size", image_size, _IMAGE_SIZE)
        check_argument("FakeData", "num_classes", num_classes, integer(1))
        check_argument("FakeData", "random_offset", random_offset, integer(0))
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        if not -self.size <= index < self.size:
            raise IndexError(f"FakeData: index {index} is out of range for {self.size} images")
        random = np.random.default_rng(int(index) % self.size + self.random_offset)
        channels, height, width = (1, *self.image_size)[-3:]
        pixels = random.integers(256, size=(height, width, channels), dtype=np.uint8)
        image = pillow().fromarray(pixels[..., 0] if channels == 1 else pixels)
        return self._transformed(image, int(random.integers(self.num_classes)))

    def __len__(self) -> int:
        return self.size
