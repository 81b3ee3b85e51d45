"""Learning an encoder from unlabelled images, by solving puzzles whose answers come for free."""

from emery.self_supervised._tasks import (
    Colorization,
    Jigsaw,
    PretextTask,
    RelativePosition,
    Rotation,
)
from emery.self_supervised._training import ImageClassifier, fine_tune, pretrain

__all__ = [
    "Colorization",
    "ImageClassifier",
    "Jigsaw",
    "PretextTask",
    "RelativePosition",
    "Rotation",
    "fine_tune",
    "pretrain",
]
