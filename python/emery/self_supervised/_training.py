"""Pre-training an encoder on a pretext task, and then teaching it classes."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, Self

import emery
from emery import Tensor, nn, optim
from emery._modes import evaluating
from emery._parameters import check_argument, instance_of, integer
from emery.nn import functional as F
from emery.self_supervised._images import Batches, ImageSet, as_images
from emery.self_supervised._tasks import PretextTask
from emery.training import History, Trainer

_LARGEST_MAP_SIDE = 7  # Larger maps are pooled, which bounds the size of a head.
# A hidden layer takes on what is peculiar to the puzzle, and is thrown away with it.
_PRETEXT_HIDDEN = 128
_MODULE = instance_of("an nn.Module", nn.Module)
_TASK = instance_of("a pretext task, such as Rotation(images)", PretextTask)


def pretrain(
    encoder: nn.Module,
    task: PretextTask,
    *,
    epochs: int = 10,
    batch_size: int = 64,
    lr: float = 1e-2,
    weight_decay: float = 0.05,
    validation: PretextTask | None = None,
    **options: Any,
) -> History:
    """Train `encoder`, in place, to solve the task's puzzles under a head that is then dropped.

    Args:
        encoder: From images (N, C, H, W) to maps (N, F, h, w) or vectors (N, F).
        lr: The peak of AdamW's one-cycle schedule.
        validation: The same task on other images, scored after each epoch.
        options: Passed on to `Trainer`, such as `progress` and `patience`.

    >>> encoder = emery.nn.Sequential(emery.nn.Conv2d(1, 4, 3), emery.nn.ReLU())
    >>> task = emery.self_supervised.Rotation(emery.rand(32, 8, 8))
    >>> len(pretrain(encoder, task, epochs=2, progress=False)["loss"])
    2
    """
    check_argument("pretrain", "encoder", encoder, _MODULE)
    check_argument("pretrain", "task", task, _TASK)
    held_out = None
    if validation is not None:
        check_argument("pretrain", "validation", validation, _TASK)
        held_out = validation.batches(batch_size, shuffle=False)
    solver, batches = _Solver(encoder, task), task.batches(batch_size)
    return _fit(solver, task.loss, batches, held_out, epochs, lr, weight_decay, options)


def fine_tune(
    encoder: nn.Module,
    labelled: Any,
    classes: int,
    *,
    probe: bool = False,
    epochs: int = 30,
    batch_size: int = 32,
    lr: float = 3e-3,
    weight_decay: float = 0.05,
    label_smoothing: float = 0.1,
    validation: Any = None,
    **options: Any,
) -> ImageClassifier:
    """A classifier trained from a copy of `encoder`, which is itself left as it was.

    Args:
        labelled: `(images, labels)` or a Dataset of such pairs, with labels from 0 to classes - 1.
        probe: Whether to freeze the encoder, so that only the linear layer learns.
        validation: Other labelled images. The epoch with the least loss on them is kept.

    The other arguments are as in `pretrain`.

    >>> images, labels = emery.rand(32, 8, 8), emery.randint(3, (32,))
    >>> encoder = emery.nn.Sequential(emery.nn.Conv2d(1, 4, 3), emery.nn.ReLU())
    >>> fine_tune(encoder, (images, labels), 3, epochs=2, progress=False)(images).shape
    emery.Size([32, 3])
    """
    check_argument("fine_tune", "encoder", encoder, _MODULE)
    check_argument("fine_tune", "classes", classes, integer(2))
    images = ImageSet("fine_tune", labelled)
    batches = _labelled_batches(images, batch_size, shuffle=True)
    if validation is not None:
        validation = _labelled_batches(ImageSet("fine_tune", validation), batch_size, shuffle=False)
    model = ImageClassifier(copy.deepcopy(encoder), images.example, classes, probe=probe)
    loss = nn.CrossEntropyLoss(label_smoothing=label_smoothing)
    model.history = _fit(model, loss, batches, validation, epochs, lr, weight_decay, options)
    return model


class ImageClassifier(nn.Module):
    """An encoder and a linear layer, as `fine_tune` returns them: images to logits (N, classes).

    Args:
        example: A batch of images, from which the layer's size is found.
        probe: Whether the encoder is frozen, its batch statistics too. Its features are then
            standardised, so that encoders are compared whatever the scale of their outputs.

    Attributes:
        history: The scores of each epoch of `fine_tune`.
    """

    def __init__(self, encoder: nn.Module, example: Any, classes: int, probe: bool = False) -> None:
        super().__init__()
        width = _count_features("ImageClassifier", encoder, as_images("ImageClassifier", example))
        self.encoder, self.probe, self.history = encoder, probe, History()
        scale = nn.BatchNorm1d(width, affine=False) if probe else nn.Identity()
        self.head = nn.Sequential(scale, nn.Linear(width, classes)).to(_dtype_of(encoder))
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.probe)
        return self

    def forward(self, images: Any) -> Tensor:
        features = _features(self.encoder, as_images("ImageClassifier", images))
        logits: Tensor = self.head(features.detach() if self.probe else features)
        return logits


class _Solver(nn.Module):
    """Encodes each view of a puzzle, and answers from all their features."""

    def __init__(self, encoder: nn.Module, task: PretextTask) -> None:
        super().__init__()
        *views, _ = task.puzzles(task.images.example)
        width = sum(_count_features("pretrain", encoder, view) for view in views)
        self.encoder = encoder
        self.head = nn.Sequential(
            nn.Linear(width, _PRETEXT_HIDDEN),
            nn.LayerNorm(_PRETEXT_HIDDEN),
            nn.ReLU(),
            nn.Linear(_PRETEXT_HIDDEN, math.prod(task.output_shape)),
            nn.Unflatten(1, task.output_shape),
        ).to(_dtype_of(encoder))

    def forward(self, *views: Tensor) -> Tensor:
        output: Tensor = self.head(emery.cat([_features(self.encoder, v) for v in views], dim=1))
        return output


def _dtype_of(encoder: nn.Module) -> emery.dtype:
    return next((weight.dtype for weight in encoder.parameters()), emery.get_default_dtype())


def _features(encoder: nn.Module, images: Tensor) -> Tensor:
    output: Tensor = encoder(images.to(_dtype_of(encoder)))
    if output.ndim == 4 and max(output.shape[2:]) > _LARGEST_MAP_SIDE:
        height, width = (min(side, _LARGEST_MAP_SIDE) for side in output.shape[2:])
        output = F.adaptive_avg_pool2d(output, (height, width))
    return output.flatten(1)


def _count_features(who: str, encoder: nn.Module, images: Tensor) -> int:
    try:
        with evaluating(encoder):
            return _features(encoder, images).shape[1]
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"{who}: the encoder must accept inputs whose (C, H, W) is {tuple(images.shape[1:])}, "
            f"but it fails on them: {error}"
        ) from error


def _labelled_batches(images: ImageSet, size: int, shuffle: bool) -> Batches:
    if not images.has_labels:
        raise ValueError(
            "fine_tune: needs (images, labels) or a Dataset of such pairs, but got images alone"
        )

    def with_labels(batch: Tensor, labels: Any, *_: Any) -> tuple[Tensor, Tensor]:
        if not isinstance(labels, Tensor) or labels.is_floating_point():
            found = labels.dtype if isinstance(labels, Tensor) else type(labels[0]).__name__
            raise TypeError(f"fine_tune: labels must be integers, but are {found}")
        return batch, labels.long()

    return Batches(images, size, shuffle, with_labels)


def _fit(
    model: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    batches: Batches,
    validation: Batches | None,
    epochs: int,
    lr: float,
    weight_decay: float,
    options: dict[str, Any],
) -> History:
    check_argument(batches.who, "epochs", epochs, integer(1))
    optimizer = optim.AdamW(model.parameters(), lr, weight_decay=weight_decay)
    cycle = optim.lr_scheduler.OneCycleLR(optimizer, lr, epochs * len(batches))
    options = {"distributed": False, **options}
    trainer = Trainer(
        model, loss, optimizer, epochs=epochs, scheduler=cycle, schedule_by="step", **options
    )
    return trainer.fit(batches, validation)
