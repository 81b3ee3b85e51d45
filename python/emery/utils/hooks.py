"""The handle that registering a hook returns."""

import itertools
from typing import Any, Self

_ids = itertools.count()


class RemovableHandle:
    """Removes the hook stored under `id` in each of the given dicts; also a context manager."""

    def __init__(self, *tables: dict[int, Any]) -> None:
        # Unpickled modules bring hooks that were numbered in another process.
        self.id = next(id for id in _ids if not any(id in table for table in tables))
        self._tables = tables

    def remove(self) -> None:
        for table in self._tables:
            table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
