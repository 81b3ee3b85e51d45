"""How a module keeps its parameters, buffers and children, and walks over them.

Each member is in the table of its kind, which gives the order, and also in the instance's
`__dict__`, so that `self.weight` is an ordinary attribute and as fast as one.
"""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, MutableMapping, ValuesView
from typing import Any, TypeVar

T = TypeVar("T")


class Members(MutableMapping[str, T]):
    """One table, as `module._parameters` and the like give it: writes reach the attributes too."""

    def __init__(self, table: dict[str, T], owner: object) -> None:
        self._table, self._attributes = table, vars(owner)

    def __getitem__(self, name: str) -> T:
        return self._table[name]

    def __setitem__(self, name: str, value: T) -> None:
        self._table[name] = self._attributes[name] = value

    def __delitem__(self, name: str) -> None:
        del self._table[name], self._attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._table)

    def items(self) -> ItemsView[str, T]:
        return self._table.items()

    def values(self) -> ValuesView[T]:
        return self._table.values()

    def copy(self) -> dict[str, T]:
        return self._table.copy()

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return repr(self._table)


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def present(
    members: Iterable[tuple[str, T | None]], remove_duplicate: bool = True
) -> Iterator[tuple[str, T]]:
    """The members that are not None, each under its first name only."""
    seen: dict[int, Any] = {}  # Holding a member keeps its id from being reused.
    for name, member in members:
        if member is not None and not (remove_duplicate and id(member) in seen):
            seen[id(member)] = member
            yield name, member
