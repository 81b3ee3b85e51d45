"""Fit A sin(Bx + C) + D to noisy points by gradient descent.

The loss has a local minimum about every pi / 5 in B, so one descent seldom finds the curve. Many
run side by side instead, each from its own band of frequencies, and the best is kept.

Run `python examples/fit_sine.py`.
"""

import math

import emery
from emery import nn, optim
from emery.training import Trainer

SEEDS, POINTS, NOISE, HIGHEST_FREQUENCY, STEPS = 20, 200, 0.2, 8.0, 300


class Sines(nn.Module):
    """Independent curves from random starts: x (N, 1) to (N, count)."""

    def __init__(self, count):
        super().__init__()
        self.a = nn.Parameter(0.5 + emery.rand(count))
        self.b = nn.Parameter((emery.arange(count) + emery.rand(count)) * HIGHEST_FREQUENCY / count)
        self.c = nn.Parameter(2 * math.pi * emery.rand(count))
        self.d = nn.Parameter(emery.randn(count))

    def forward(self, x):
        return self.a * emery.sin(self.b * x + self.c) + self.d


def squared_error(curves, y):
    return (curves - y).square().mean()


def fit(x, y, starts):
    """A, B, C and D, with A and B positive and C from 0 to 2 pi."""
    model = Sines(starts)
    optimizer = optim.Adam(model.parameters(), lr=0.1)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    options = {"epochs": STEPS, "batch_size": len(x), "scheduler": scheduler, "progress": False}
    trainer = Trainer(model, squared_error, optimizer, **options)
    trainer.fit((x, y))
    best = (trainer.predict(x) - y).square().mean(0).argmin()
    a, b, c, d = (values[best].item() for values in model.parameters())
    if b < 0:
        a, b, c = -a, -b, -c
    return abs(a), b, (c + math.pi * (a < 0)) % (2 * math.pi), d


for starts in (1, 32):
    found = 0
    for seed in range(SEEDS):
        emery.manual_seed(seed)
        a, b, c, d = (
            emery.empty(()).uniform_(*r).item() for r in [(1, 3), (1, 7), (0, 6), (-2, 2)]
        )
        x = 10 * emery.rand(POINTS, 1) - 5
        y = a * emery.sin(b * x + c) + d + NOISE * emery.randn(POINTS, 1)
        fitted = fit(x, y, starts)
        phase_error = math.remainder(fitted[2] - c, 2 * math.pi)
        found += max(map(abs, (fitted[0] - a, fitted[1] - b, phase_error, fitted[3] - d))) < 0.1
    print(f"From {starts} starts, {found} of {SEEDS} curves have all four values within 0.1")
print(f"The last: A, B, C, D = {a:.2f}, {b:.2f}, {c:.2f}, {d:.2f}", end="")
print(", fitted as {:.2f}, {:.2f}, {:.2f}, {:.2f}".format(*fitted))
