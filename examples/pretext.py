"""Classify images from 500 labels, with and without pre-training on the unlabelled ones.

Run `python examples/pretext.py FOLDER`, where FOLDER holds Fashion-MNIST's IDX files or, with
`--cifar`, CIFAR-10's binary files. To try other settings, pass `--validate`: it scores the last
twelfth of the training images, on which nothing is ever trained, instead of the test images.
"""

import argparse

import numpy as np

import emery
from emery import nn, self_supervised
from emery.utils.data import DataLoader, Subset
from emery.vision import datasets
from emery.vision import transforms as T

CLASSES, LABELS_PER_CLASS = 10, 50
TASKS = ["Rotation", "Jigsaw", "RelativePosition", "Colorization"]


class Images:
    """The data set, as each stage reads it."""

    def __init__(self, folder, cifar=False, validate=False):
        kind, self.channels, side = (
            (datasets.CIFAR10, 3, 32) if cifar else (datasets.FashionMNIST, 1, 28)
        )

        def read(*steps, train=True):
            return kind(folder, train, transform=T.Compose([*steps, T.ToTensor()]))

        plain = read()
        usable = len(plain) * 11 // 12
        self.labels = np.asarray(plain.targets)[:usable]
        # Whole garments are too easy to turn upright: parts of them teach the encoder more.
        parts = read(T.RandomResizedCrop(side, scale=(0.3, 1)), T.RandomHorizontalFlip())
        self.unlabelled = Subset(parts, range(usable))
        self.shifted = read(T.RandomCrop(side, padding=1), T.RandomHorizontalFlip())
        self.held_out = Subset(plain, range(usable, len(plain))) if validate else read(train=False)

    def labelled(self, seed):
        random = np.random.default_rng(seed)
        rows = [np.flatnonzero(self.labels == label) for label in range(CLASSES)]
        chosen = [random.choice(of_class, LABELS_PER_CLASS, replace=False) for of_class in rows]
        return Subset(self.shifted, np.concatenate(chosen).tolist())


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return convolution, nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(outputs), nn.ReLU()


def make_encoder(images, seed, task=None, epochs=None):
    emery.manual_seed(seed)
    encoder = nn.Sequential(*block(images.channels, 16), *block(16, 32), *block(32, 64))
    if task:
        puzzles = getattr(self_supervised, task)(images.unlabelled)
        self_supervised.pretrain(encoder, puzzles, epochs=epochs, progress=False)
    return encoder


def accuracy(encoder, images, seed, probe):
    """In percent. The seed fixes the labelled images, their order and their shifts."""
    emery.manual_seed(seed)
    epochs = 30 if probe else 80
    model = self_supervised.fine_tune(
        encoder, images.labelled(seed), CLASSES, probe=probe, epochs=epochs, progress=False
    )
    with emery.no_grad():
        hits = [model(x).argmax(1) == y for x, y in DataLoader(images.held_out, 100)]
    return 100 * emery.cat(hits).float().mean().item()


def score(encoders, images, seeds):
    """Accuracies, (2, seeds): fine-tuned, then probed."""
    pairs = [(encoders[seed % len(encoders)], seed) for seed in range(seeds)]
    return np.array([[accuracy(e, images, s, probe) for e, s in pairs] for probe in (False, True)])


def report(name, scores, baseline):
    for way, values, gains in zip(("fine-tuned", "probed"), scores, scores - baseline, strict=True):
        print(f"{name:17}{way:11}{values.mean():.1f} +/- {values.std():.1f}%, ", end="")
        print(f"gain {gains.mean():+.2f}, by seed {gains.round(2)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--cifar", action="store_true")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["Rotation"])
    parser.add_argument("--epochs", type=int, default=6, help="of pre-training")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--pretrain-once", action="store_true", help="and not for each seed")
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()

    images, seeds = Images(options.folder, options.cifar, options.validate), options.seeds
    baseline = score([make_encoder(images, seed) for seed in range(seeds)], images, seeds)
    report("No pre-training", baseline, baseline)
    for task in options.tasks:
        runs = range(1 if options.pretrain_once else seeds)
        encoders = [make_encoder(images, seed, task, options.epochs) for seed in runs]
        report(task, score(encoders, images, seeds), baseline)


if __name__ == "__main__":
    main()
