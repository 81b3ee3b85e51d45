"""The residual networks of `emery.models`, where torchvision has them."""

from enum import Enum

from emery.models import ResNet, resnet18, resnet34, resnet50

__all__ = [
    "ResNet",
    "ResNet18_Weights",
    "ResNet34_Weights",
    "ResNet50_Weights",
    "resnet18",
    "resnet34",
    "resnet50",
]


class Weights(Enum):
    """torchvision's names for downloads. Passing one gets an error that says how to load a file."""

    DEFAULT = "DEFAULT"
    IMAGENET1K_V1 = "IMAGENET1K_V1"
    IMAGENET1K_V2 = "IMAGENET1K_V2"


ResNet18_Weights = ResNet34_Weights = ResNet50_Weights = Weights
