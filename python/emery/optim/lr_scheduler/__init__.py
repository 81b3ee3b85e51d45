"""Schedules of the learning rate. Call a scheduler's `step` after the optimizer's."""

from emery.optim.lr_scheduler._base import LRScheduler, SequentialLR
from emery.optim.lr_scheduler._cycles import (
    CosineAnnealingLR,
    CosineAnnealingWarmRestarts,
    OneCycleLR,
)
from emery.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiStepLR,
    StepLR,
)
from emery.optim.lr_scheduler._plateau import ReduceLROnPlateau

_LRScheduler = LRScheduler  # The name that older programs subclass.

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]
