"""A seeded fuzzer for Emery's readers. `python -m tests.fuzzing --help` says how to run it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Target:
    """A reader, which must return or raise a ValueError that names a path in the folder."""

    write: Callable  # Puts files in a folder, damaged by a `random.Random`, or sound for None.
    read: Callable  # Takes the folder.
    uses: tuple[Callable, ...]  # Take what was read. They may raise, but must not crash.
