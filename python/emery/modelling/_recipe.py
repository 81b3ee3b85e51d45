"""How a network is chosen and trained when nothing else is said. Only the data's size counts."""

from __future__ import annotations

import math

from emery import models, nn, optim
from emery.metrics import accuracy_score
from emery.training import Trainer

_PEAK_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.05
_MLP_DROPOUT = 0.1


def make_network(name: str | None, shape: tuple[int, ...], classes: int) -> models.CNN | models.MLP:
    """The named network for examples of this shape. Images get a CNN by default."""
    images = len(shape) == 3
    if name == "cnn" and not images:
        raise ValueError(f"a CNN needs images, but the data is a table of {shape[0]} columns")
    if images and name != "mlp":
        return models.CNN(shape, classes)
    return models.MLP(math.prod(shape), classes, dropout=_MLP_DROPOUT)


def make_trainer(network: nn.Module, rows: int, epochs: int | None, progress: bool) -> Trainer:
    """AdamW under a one-cycle schedule. More rows get larger batches and fewer epochs."""
    batch_size = min(max(2 ** int(math.log2(rows) / 2), 16), 256)
    epochs = epochs or min(max(round(350 / math.cbrt(rows)), 3), 100)
    optimizer = optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    steps = epochs * math.ceil(rows / batch_size)
    return Trainer(
        network,
        nn.CrossEntropyLoss(label_smoothing=_LABEL_SMOOTHING),
        optimizer,
        epochs=epochs,
        batch_size=batch_size,
        scheduler=optim.lr_scheduler.OneCycleLR(optimizer, _PEAK_LEARNING_RATE, steps),
        schedule_by="step",
        metrics={"accuracy": lambda labels, logits: accuracy_score(labels, logits.argmax(1))},
        progress=progress,
        distributed=False,
    )
