"""A tiny example of everything that Emery saves, with ways to use it.

tests/data/saved holds a file of each, as the release that introduced it wrote it, and the results
that it gave. `python -m tests.specimens` adds those that are missing. The fuzzer mutates them.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import emery

FOLDER = Path(__file__).parents[1] / "data" / "saved"


@dataclass
class Specimen:
    make: Callable
    # Calls on what was loaded. Later releases must give the results of those in `recorded`, so
    # neither they nor their inputs may change. The `others` need only work.
    recorded: dict[str, Callable]
    others: tuple[Callable, ...] = ()
    save: Callable = emery.save
    load: Callable = emery.load


def all_specimens():
    names = "estimators", "networks", "applications"
    files = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return {name: specimen for file in files for name, specimen in file.SPECIMENS.items()}


def scattered(*shape):
    """Numbers from 0.1 to 4.1 that look random, and depend on no library's generator."""
    places = np.arange(1, np.prod(shape) + 1)
    return (0.1 + (places**3 * 37 + places * 11) % 1009 / 252).reshape(shape)


def plain(result):
    """A result as nested lists of numbers and strings, which JSON holds."""
    if isinstance(result, emery.Tensor):
        result = result.detach().double()
    elif hasattr(result, "toarray"):
        result = result.toarray()
    elif hasattr(result, "to_numpy"):
        result = result.to_numpy()
    if hasattr(result, "tolist"):
        result = result.tolist()
    if isinstance(result, list | tuple):
        return list(map(plain, result))
    return float(f"{result:.7g}") if isinstance(result, float) else result
