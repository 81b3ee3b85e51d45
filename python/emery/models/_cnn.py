from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from emery import Tensor, nn
from emery._parameters import NONE, SIZE, SIZES, Rule
from emery.models._mlp import dense_layers
from emery.models._ready import SHARE, ReadyModel, convolution

_LARGEST_FINAL_SIDE = 7  # Larger maps are pooled, which bounds the first dense layer's size.
IMAGE_SHAPE = Rule(
    "(channels, height, width)", lambda value: SIZES.accepts(value) and len(value) == 3
)


class CNN(ReadyModel):
    """3 x 3 convolutions and max pooling, then dense layers: (N, C, H, W) to (N, out_features).

    Args:
        image_shape: (C, H, W), of any size.
        out_features: The number of outputs, such as one logit for each class.
        channels: The width of each convolution. After each, a side longer than 7 is halved. By
            default they are 32, 64, and then 128 for as long as there is a side to halve.
        hidden: The width of each hidden dense layer.
        dropout: The share of each dense layer's inputs that is dropped in training.

    Attributes:
        features: The convolutions, which give a map (N, channels[-1], height, width).
        head: The dense layers.

    >>> CNN((3, 20, 9), 10)(emery.zeros(5, 3, 20, 9)).shape
    emery.Size([5, 10])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "image_shape": IMAGE_SHAPE,
        "out_features": SIZE,
        "channels": NONE | SIZES,
        "hidden": SIZES,
        "dropout": SHARE,
    }
    image_shape: tuple[int, int, int]
    out_features: int

    def __init__(
        self,
        image_shape: Sequence[int],
        out_features: int,
        channels: Sequence[int] | None = None,
        hidden: Sequence[int] = (128,),
        dropout: float = 0.25,
    ) -> None:
        super().__init__()
        self._configure(
            image_shape=image_shape,
            out_features=out_features,
            channels=channels,
            hidden=hidden,
            dropout=dropout,
        )
        depth, height, width = self.image_shape
        layers: list[nn.Module] = []
        for outputs in _default_channels(max(height, width)) if channels is None else channels:
            layers.append(convolution(depth, outputs))
            window = (_pooling(height), _pooling(width))
            if window != (1, 1):
                layers.append(nn.MaxPool2d(window))
            layers.append(nn.ReLU())  # It commutes with pooling, and has less to do after it.
            depth, height, width = outputs, height // window[0], width // window[1]
        self.features = nn.Sequential(*layers)
        dense = dense_layers([depth * height * width, *hidden], out_features, dropout)
        self.head = nn.Sequential(nn.Dropout(dropout), *dense)
        self._mark_built()

    def forward(self, input: Tensor) -> Tensor:
        check_images("CNN", input, self.image_shape)
        output: Tensor = self.head(self.features(input))
        return output


def check_images(who: str, images: Tensor, shape: tuple[int, int, int]) -> None:
    if images.shape[1:] != shape:
        raise ValueError(
            f"{who}: the input must be a batch of images of shape {shape}, "
            f"but has shape {tuple(images.shape)}; inputs are (N, C, H, W)"
        )


def _pooling(side: int) -> int:
    return 2 if side > _LARGEST_FINAL_SIDE else 1


def _default_channels(side: int) -> list[int]:
    channels = [32, 64]
    while side >> len(channels) > _LARGEST_FINAL_SIDE:
        channels.append(128)
    return channels
