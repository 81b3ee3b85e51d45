"""Residual and plain convolutional networks of any size."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from bench.workloads.models import Model

CLASSES = 10


def resnet(widths: Sequence[int], side: int) -> Model:
    """A stem, then one basic block for each width. A block that widens also halves the image."""
    blocks = [
        (before, after, 1 + (after != before)) for before, after in pairwise([widths[0], *widths])
    ]

    def build(nn: Any) -> Any:
        def normed_conv(before: int, after: int, size: int, stride: int = 1) -> list[Any]:
            return [
                nn.Conv2d(before, after, size, stride, size // 2, bias=False),
                nn.BatchNorm2d(after),
            ]

        class Block(nn.Module):  # type: ignore[misc]
            def __init__(self, before: int, after: int, stride: int) -> None:
                super().__init__()
                self.body = nn.Sequential(
                    *normed_conv(before, after, 3, stride), nn.ReLU(), *normed_conv(after, after, 3)
                )
                self.skip = nn.Sequential(
                    *(normed_conv(before, after, 1, stride) if stride > 1 else [])
                )

            def forward(self, x: Any) -> Any:
                return nn.functional.relu(self.body(x) + self.skip(x))

        return nn.Sequential(
            *normed_conv(3, widths[0], 3),
            nn.ReLU(),
            *(Block(*block) for block in blocks),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(widths[-1], CLASSES),
        )

    return Model((3, side, side), CLASSES, build)


def convnet(channels: Sequence[int], size: int, side: int, hidden: int) -> Model:
    """Stages of convolution, ReLU and 2x2 pooling, then two dense layers."""
    features = channels[-1] * (side >> (len(channels) - 1)) ** 2

    def build(nn: Any) -> Any:
        stages = [
            layer
            for before, after in pairwise(channels)
            for layer in (
                nn.Conv2d(before, after, size, padding=size // 2),
                nn.ReLU(),
                nn.MaxPool2d(2),
            )
        ]
        return nn.Sequential(
            *stages,
            nn.Flatten(),
            nn.Linear(features, hidden),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(hidden, CLASSES),
        )

    return Model((channels[0], side, side), CLASSES, build)
