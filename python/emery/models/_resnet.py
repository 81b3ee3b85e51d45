from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from emery import Tensor, nn
from emery._parameters import BOOLEAN, SIZE, SIZES, Rule
from emery.models._ready import ReadyModel

_STEM_WIDTH = 64


class BasicBlock(nn.Module):
    """Adds the result of two 3 x 3 convolutions to their input."""

    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _normalised_convolution(inputs, width, 3, stride)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = _normalised_convolution(width, width, 3)
        self.downsample = _shortcut(inputs, width, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        output: Tensor = self.relu(self.bn2(self.conv2(y)) + self.downsample(x))
        return output


class Bottleneck(nn.Module):
    """Narrows its input to `width`, convolves that, widens it again, and adds it to the input."""

    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _normalised_convolution(inputs, width, 1)
        self.conv2, self.bn2 = _normalised_convolution(width, width, 3, stride)
        self.conv3, self.bn3 = _normalised_convolution(width, width * self.expansion, 1)
        self.relu = nn.ReLU(inplace=True)
        self.downsample = _shortcut(inputs, width * self.expansion, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        output: Tensor = self.relu(self.bn3(self.conv3(y)) + self.downsample(x))
        return output


class ResNet(ReadyModel):
    """A residual network with torchvision's `state_dict` keys: (N, C, H, W) to (N, num_classes).

    Args:
        layers: The number of blocks in each stage. After the first, each stage halves the sides
            and doubles the channels.
        num_classes: The number of logits. Assigning another Linear to `fc` changes it.
        bottleneck: Whether the blocks are those of ResNet-50, and not of ResNet-18.
        in_channels: C.
        zero_init_residual: Whether each block starts by adding nothing to its input.

    >>> ResNet([1, 1], num_classes=10, in_channels=1)(emery.zeros(5, 1, 28, 28)).shape
    emery.Size([5, 10])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "layers": SIZES,
        "num_classes": SIZE,
        "bottleneck": BOOLEAN,
        "in_channels": SIZE,
        "zero_init_residual": BOOLEAN,
    }
    layers: tuple[int, ...]

    def __init__(
        self,
        layers: Sequence[int] = (2, 2, 2, 2),
        num_classes: int = 1000,
        *,
        bottleneck: bool = False,
        in_channels: int = 3,
        zero_init_residual: bool = False,
    ) -> None:
        super().__init__()
        self._configure(
            layers=layers,
            num_classes=num_classes,
            bottleneck=bottleneck,
            in_channels=in_channels,
            zero_init_residual=zero_init_residual,
        )
        self.conv1, self.bn1 = _normalised_convolution(in_channels, _STEM_WIDTH, 7, stride=2)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        kind, depth = Bottleneck if bottleneck else BasicBlock, _STEM_WIDTH
        for stage, count in enumerate(layers):
            blocks, width = nn.Sequential(), _STEM_WIDTH << stage
            for index in range(count):
                block = kind(depth, width, stride=2 if stage > 0 and index == 0 else 1)
                if zero_init_residual:
                    nn.init.zeros_(
                        block.get_parameter("bn3.weight" if bottleneck else "bn2.weight")
                    )
                blocks.append(block)
                depth = width * kind.expansion
            self.add_module(f"layer{stage + 1}", blocks)
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(depth, num_classes)
        self._mark_built()

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 4:
            raise ValueError(
                f"ResNet: the input must be a batch of images (N, C, H, W), "
                f"but has shape {tuple(input.shape)}"
            )
        x = self.maxpool(self.relu(self.bn1(self.conv1(input))))
        for stage in range(len(self.layers)):
            x = getattr(self, f"layer{stage + 1}")(x)
        output: Tensor = self.fc(self.avgpool(x).flatten(1))
        return output

    def __setattr__(self, name: str, value: Any) -> None:
        """A new head that the constructor could have made keeps the model saveable as data."""
        is_plain_head = name == "fc" and self._could_have_built_head(value)
        super().__setattr__(name, value)
        if is_plain_head:
            self.num_classes = value.out_features
            self._mark_built()

    def _could_have_built_head(self, head: Any) -> bool:
        return (
            hasattr(self, "_built_as")
            and self._is_as_built()
            and type(head) is nn.Linear
            and head.in_features == self.fc.in_features
            and head.bias is not None
            and head._call_hooks is None
            and vars(head).keys() == vars(self.fc).keys()
        )


def resnet18(**options: Any) -> ResNet:
    """ResNet-18 with random weights. `options`, such as `num_classes`, go to `ResNet`.

    Trained weights come from a file: `model.load_state_dict(emery.load("model.safetensors"))`.

    >>> resnet18(num_classes=10).fc
    Linear(in_features=512, out_features=10, bias=True)
    """
    return _untrained("resnet18", (2, 2, 2, 2), **options)


def resnet34(**options: Any) -> ResNet:
    """ResNet-34; see `resnet18`."""
    return _untrained("resnet34", (3, 4, 6, 3), **options)


def resnet50(**options: Any) -> ResNet:
    """ResNet-50; see `resnet18`."""
    return _untrained("resnet50", (3, 4, 6, 3), bottleneck=True, **options)


def _untrained(
    name: str,
    layers: Sequence[int],
    weights: object = None,
    pretrained: bool = False,
    progress: bool = True,
    **options: Any,
) -> ResNet:
    """Takes torchvision's arguments for a download, in order to say what to do instead."""
    if weights is not None or pretrained:
        asked = "pretrained=True" if weights is None else f"weights={weights}"
        raise ValueError(
            f"{name}: Emery downloads no weights, but got {asked}; fetch a safetensors file, such "
            f"as that of timm/{name}.a1_in1k on Hugging Face, and call model = {name}() and "
            "model.load_state_dict(emery.load('model.safetensors'))"
        )
    return ResNet(layers, **options)


def _normalised_convolution(
    inputs: int, outputs: int, size: int, stride: int = 1
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    """The convolution has no bias, because the norm would subtract it again."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
    return convolution, nn.BatchNorm2d(outputs)


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    """Brings a block's input to the shape of its result."""
    if inputs == outputs and stride == 1:
        return nn.Identity()
    return nn.Sequential(*_normalised_convolution(inputs, outputs, 1, stride))
