"""Keeps what an untrusted file describes in proportion to the file.

A few bytes can stand for a great deal: lists that each hold the one before twice, a long range, an
empty array with a long axis. Making these is cheap, but code that walks them would never finish.
So each value is charged its size as if it were written out in full, wherever it occurs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

ITEM_BYTES = 16  # The charge for each item of a container.

_FREE_BYTES = 16 << 20
_BYTES_PER_FILE_BYTE = 100
_MOST_LEVELS = 200  # NumPy frees nested object arrays recursively, and would overflow the stack.
_MOST_EQUAL_HASHES = 1024  # A table takes quadratic time over keys that share a hash.


class OverBudgetError(ValueError):
    """The file may be sound, but is loaded only if it is trusted."""


class Extent(NamedTuple):
    """How far a value reaches, through its references too."""

    size: int
    levels: int
    cycles: int


# That of a container which is still being filled.
CYCLE = Extent(size=0, levels=0, cycles=1)


class Budget:
    """The account of one file. A `file_size` of infinity sets no limits.

    While `is_strict`, values are bound for Emery's own code. Other values are only handed to the
    caller, and may be cyclic or stand for any number of items.
    """

    def __init__(self, file_size: float, is_strict: bool) -> None:
        self.is_strict = is_strict
        self._is_limited = file_size < math.inf
        self._left = _FREE_BYTES + _BYTES_PER_FILE_BYTE * file_size
        self._size = self._level = self._deepest = self._cycles = 0

    def open(self) -> Extent:
        """Begin a value. `close` takes the result, and gives the value's extent."""
        before = Extent(self._size, self._deepest, self._cycles)
        self._deepest = self._level = self._level + 1
        self._reach(self._level)
        return before

    def close(self, before: Extent) -> Extent:
        self._level -= 1
        levels, self._deepest = self._deepest - self._level, max(self._deepest, before.levels)
        return Extent(self._size - before.size, levels, self._cycles - before.cycles)

    def add(self, size: int) -> None:
        """Count what the file really holds, which costs nothing until it is repeated."""
        self._size += size

    def imply(self, size: int) -> None:
        """Count items that take no room in the file."""
        self._size += size
        if self.is_strict:
            self._spend(size)

    def repeat(self, extent: Extent) -> None:
        """Count a value that occurs again."""
        if extent.cycles and self.is_strict:
            self._refuse("gives a model a value that holds itself")
        self._size += extent.size
        self._cycles += bool(extent.cycles)
        self._spend(extent.size)
        self._reach(self._level + extent.levels)

    def check_keys(self, keys: Collection[Any]) -> None:
        if len(keys) > _MOST_EQUAL_HASHES < max(Counter(map(hash, keys)).values()):
            self._refuse(f"has over {_MOST_EQUAL_HASHES} keys with one hash")

    def _spend(self, size: int) -> None:
        if self._is_limited:
            self._left -= size
            if self._left < 0:
                self._refuse(f"describes over {_BYTES_PER_FILE_BYTE} times as much as it holds")

    def _reach(self, level: int) -> None:
        self._deepest = max(self._deepest, level)
        if level > _MOST_LEVELS:
            self._refuse(f"nests values over {_MOST_LEVELS} deep")

    def _refuse(self, reason: str) -> None:
        if self._is_limited:
            raise OverBudgetError(reason)
