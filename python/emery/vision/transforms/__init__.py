"""Transforms of Pillow images and of tensors (..., C, H, W), with torchvision's results."""

from emery.vision.transforms import functional
from emery.vision.transforms._arguments import InterpolationMode
from emery.vision.transforms._compose import Compose, Lambda
from emery.vision.transforms._geometry import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    Resize,
)
from emery.vision.transforms._values import (
    ColorJitter,
    Grayscale,
    Normalize,
    PILToTensor,
    ToPILImage,
    ToTensor,
)

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "Grayscale",
    "InterpolationMode",
    "Lambda",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "ToPILImage",
    "ToTensor",
    "functional",
]
