"""A run that draws on every generator. As a program, it kills itself at the given batch."""

import itertools
import os
import random
import signal
import sys

import numpy as np

import emery
from emery import nn, optim
from emery.training import Trainer
from emery.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

schedulers = optim.lr_scheduler


class Augmented(Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        noise = emery.randn(3) + random.gauss(0, 1) + np.random.normal()
        return self.x[index] + noise / 10, self.y[index]


class ShuffledStream(IterableDataset):
    """What it yields depends on all its earlier draws."""

    def __init__(self, x, y):
        self.rows, self.noise = list(zip(x, y, strict=True)), np.random.default_rng(0)

    def __iter__(self):
        rows = list(self.rows)
        while rows:
            x, y = rows.pop(int(emery.randint(len(rows), ())))
            yield x + self.noise.random(), y


class Alternating(schedulers.LRScheduler):
    """Its state holds a function."""

    def __init__(self, optimizer, rate):
        self.rate = rate
        super().__init__(optimizer)

    def get_lr(self):
        return [self.rate(self.last_epoch)]


DATA = {
    "arrays": lambda *arrays: arrays,
    "augmented": Augmented,
    "stream": ShuffledStream,
    "workers": lambda *arrays: DataLoader(Augmented(*arrays), 8, True, num_workers=2),
    "own generator": lambda *arrays: DataLoader(
        TensorDataset(*arrays), 8, True, generator=emery.Generator().manual_seed(1)
    ),
}
SCHEDULERS = {
    "one cycle": lambda adam: schedulers.OneCycleLR(adam, 0.1, 100),
    "own": lambda adam: Alternating(adam, lambda step: 0.05 / (1 + step % 2)),
    "plateau": lambda adam: schedulers.ReduceLROnPlateau(adam, patience=0),
    "sequence": lambda adam: schedulers.SequentialLR(
        adam,
        [schedulers.LambdaLR(adam, lambda n: (n + 1) / 6), schedulers.MultiStepLR(adam, [4, 11])],
        [6],
    ),
}


def run(path, every="epoch", data="arrays", scheduler="one cycle", before_step=None, **changes):
    """Five steps to an epoch. The validation loss soon worsens, so training stops early."""
    for seed in (emery.manual_seed, random.seed, np.random.seed):
        seed(0)
    x = emery.randn(changes.pop("rows", 37), 3)
    y = x.sum(1, keepdim=True)
    width, dropout = changes.pop("width", 8), changes.pop("dropout", 0.3)
    model = nn.Sequential(
        nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(dropout), nn.Linear(width, 1)
    )
    offset = emery.zeros((), requires_grad=True)

    def loss(output, target):
        if before_step and model.training:
            before_step()
        return nn.functional.mse_loss(output + offset, target)

    adam = optim.Adam([*model.parameters(), offset], lr=changes.pop("lr", 0.05))
    trainer = Trainer(
        model,
        loss,
        adam,
        scheduler=SCHEDULERS[scheduler](adam),
        schedule_by="epoch" if scheduler == "plateau" else "step",
        checkpoint=path,
        checkpoint_every=every,
        **{"epochs": 20, "batch_size": 8, "patience": 3, "progress": False, **changes},
    )
    history = trainer.fit(DATA[data](x, y), (x, y / 4))
    weights = [value.tolist() for value in (*model.state_dict().values(), offset)]
    return weights, dict(history), history.best_epoch, trainer.step, emery.rand(2).tolist()


def at_step(number, action):
    steps = itertools.count(1)
    return lambda: next(steps) == number and action()


if __name__ == "__main__":
    path, data, step = sys.argv[1:]
    run(path, 3, data, before_step=at_step(int(step), lambda: os.killpg(0, signal.SIGKILL)))
