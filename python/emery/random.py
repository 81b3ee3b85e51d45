"""Seeding and saving the default random generator."""

import contextlib
import os
from collections.abc import Iterator

from emery import _core
from emery._core import Generator, Tensor, default_generator

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def manual_seed(seed: int) -> Generator:
    """Seeds the default generator. The numbers that follow do not depend on the thread count.

    >>> emery.equal(*(emery.rand(3, generator=emery.manual_seed(1)) for _ in range(2)))
    True
    """
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds the default generator from the system's entropy, and returns the seed."""
    return manual_seed(int.from_bytes(os.urandom(8)) >> 1).initial_seed()


def initial_seed() -> int:
    """The default generator's seed."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's state, as a tensor of bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Returns the default generator to what `get_rng_state` saved."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(devices: object = None, enabled: bool = True) -> Iterator[None]:
    """Gives this thread a copy of the default generator, which is dropped when the block ends.

    Seeding or drawing inside the block therefore affects neither later code nor other threads.
    """
    if enabled:
        _core.fork_default_generator()
    try:
        yield
    finally:
        if enabled:
            _core.drop_generator_fork()
