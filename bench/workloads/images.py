"""Loading augmented images, from memory in batches and one at a time."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, timed

Steps = Callable[[Any], list[Any]]
PACKAGES = {"emery": ("emery.vision", "emery"), "torchvision": ("torchvision", "torch")}


def pictures(count: int, height: int, width: int, options: Namespace) -> Arrays:
    shape = (count, height, width, 3)
    return {"pixels": np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)}


def pipeline(library: str, steps: Steps) -> Any:
    transforms = import_module(f"{PACKAGES[library][0]}.transforms")
    normalize = transforms.Normalize((0.49, 0.48, 0.45), (0.25, 0.24, 0.26))
    return transforms.Compose([*steps(transforms), transforms.ToTensor(), normalize])


def spread(results: Any) -> float:
    """The libraries draw different numbers, so only a statistic of their results can agree."""
    return float(np.std([result.numpy() for result in results]))


def epoch(steps: Steps, workers: int, library: str, inputs: Arrays) -> Trial:
    vision, core = PACKAGES[library]
    cifar = import_module(f"{vision}.datasets").CIFAR10
    dataset = cifar.__new__(cifar)  # Without its files.
    dataset.data, dataset.targets = inputs["pixels"], [0] * len(inputs["pixels"])
    dataset.transform, dataset.target_transform = pipeline(library, steps), None
    loader = import_module(f"{core}.utils.data").DataLoader(
        dataset, 128, True, num_workers=workers, multiprocessing_context="fork" if workers else None
    )

    def sample(seconds: float) -> float:
        start = perf_counter()
        for _ in loader:
            pass
        return perf_counter() - start

    return Trial(sample, lambda: spread(images for images, _ in islice(loader, 8)))


def singly(steps: Steps, library: str, inputs: Arrays) -> Trial:
    image = import_module("PIL.Image").fromarray(inputs["pixels"][0])
    call = partial(pipeline(library, steps), image)
    return timed(call, lambda: spread(call() for _ in range(200)))


def epoch_row(name: str, title: str, steps: Steps) -> Workload:
    sides = [
        Side("emery", partial(epoch, steps, 0)),
        Side("torchvision", partial(epoch, steps, 2), "2 workers"),
        Side("torchvision", partial(epoch, steps, 0), "no workers"),
    ]
    title = f"An epoch of 50,000 32 x 32 images, batch 128: {title}, ToTensor, Normalize"
    inputs = partial(pictures, 50_000, 32, 32)
    return Workload(
        name,
        "images",
        title,
        "5x",
        sides,
        inputs,
        tolerance=0.02,
        reports_memory=False,
        most_rounds=1,
    )


def single_row(name: str, height: int, width: int, title: str, steps: Steps) -> Workload:
    sides = [Side(library, partial(singly, steps)) for library in PACKAGES]
    title = f"One {height} x {width} Pillow image: {title}, ToTensor, Normalize"
    inputs = partial(pictures, 1, height, width)
    return Workload(
        name, "images", title, "2x", sides, inputs, tolerance=0.03, reports_memory=False
    )


def crop_and_flip(t: Any) -> list[Any]:
    return [t.RandomCrop(32, padding=4), t.RandomHorizontalFlip()]


WORKLOADS = [
    epoch_row("augment-crop", "RandomCrop with padding, flip", crop_and_flip),
    epoch_row("augment-resized-crop", "RandomResizedCrop(32)", lambda t: [t.RandomResizedCrop(32)]),
    epoch_row("augment-rotation", "RandomRotation(15)", lambda t: [t.RandomRotation(15)]),
    epoch_row("augment-enlarge", "Resize(64)", lambda t: [t.Resize(64)]),
    single_row("transform-small", 32, 32, "RandomCrop with padding, flip", crop_and_flip),
    single_row(
        "transform-photo-training",
        375,
        500,
        "RandomResizedCrop(224), flip",
        lambda t: [t.RandomResizedCrop(224), t.RandomHorizontalFlip()],
    ),
    single_row(
        "transform-photo-test",
        375,
        500,
        "Resize(256), CenterCrop(224)",
        lambda t: [t.Resize(256), t.CenterCrop(224)],
    ),
]
