"""Modules that hold other modules or parameters."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from emery._core import Tensor
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Container(Module):
    """Keeps its items in the table of modules."""

    def _table(self) -> dict[str, Any]:
        return self._own_modules

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def __len__(self) -> int:
        return len(self._table())


class _OfParameters(_Container):
    """Keeps them in the table of parameters instead."""

    def _table(self) -> dict[str, Any]:
        return self._own_parameters

    def _put(self, name: str, item: Any) -> None:
        self.register_parameter(name, Parameter(item) if type(item) is Tensor else item)

    def _child_lines(self) -> list[str]:
        line = "  ({}): Parameter containing: [{} of size {}]"
        return [
            line.format(name, item.dtype, "x".join(map(str, item.shape)))
            for name, item in self.named_parameters(remove_duplicate=False)
        ]


class _List(_Container):
    """A list whose items are members named by their position."""

    def __init__(self, items: Iterable[Any] | None = None) -> None:
        super().__init__()
        if items is not None:
            self.extend(items)

    def _slice(self, items: list[tuple[str, Any]]) -> Self:
        return type(self)([item for _, item in items])

    def _name_at(self, index: int) -> str:
        names = list(self._table())
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"{type(self).__name__}: no index {index} among {len(names)} items")
        return names[index]

    def _renumber(self, items: list[Any]) -> None:
        for name in list(self._table()):
            delattr(self, name)
        self.extend(items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._table().values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._slice(list(self._table().items())[index])
        return self._table()[self._name_at(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._put(self._name_at(index), item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self, items: Iterable[Any]) -> Self:
        return self.extend(items)

    def __add__(self, items: Iterable[Any]) -> Self:
        return self._slice([]).extend([*self, *items])

    def append(self, item: Any) -> Self:
        # A slice of a Sequential keeps its names, so the next number may be taken.
        numbers = map(str, itertools.count(len(self)))
        self._put(next(name for name in numbers if name not in self._table()), item)
        return self

    def extend(self, items: Iterable[Any]) -> Self:
        for item in list(items):
            self.append(item)
        return self

    def insert(self, index: int, item: Any) -> Self:
        index = operator.index(index)
        items = list(self.append(item))
        items.insert(index, items.pop())
        self._renumber(items)
        return self

    def pop(self, key: int | slice = -1) -> Any:
        item = self[key]
        del self[key]
        return item


class Sequential(_List):
    """Applies modules in turn. They are given one by one, or as a dict with their names.

    >>> emery.nn.Sequential(emery.nn.Linear(2, 3), emery.nn.ReLU())
    Sequential(
      (0): Linear(in_features=2, out_features=3, bias=True)
      (1): ReLU()
    )
    """

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(args)

    def _slice(self, items: list[tuple[str, Any]]) -> Any:
        # A subclass's constructor may take anything, so its slices are plain.
        return Sequential(dict(items))

    def forward(self, input: Any) -> Any:
        for module in self._own_modules.values():
            input = module(input)
        return input


class ModuleList(_List):
    """A list of modules that their parent can see.

    >>> emery.nn.ModuleList(emery.nn.ReLU() for _ in range(3))
    ModuleList(
      (0-2): 3 x ReLU()
    )
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__(modules)

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            label = f"({first}-{first + count - 1}): {count} x" if count > 1 else f"({first}):"
            lines.append(f"{label} {text}")
            first += count
        return lines


class ParameterList(_OfParameters, _List):
    """A list of parameters that their parent can see. Plain tensors become parameters.

    >>> len(list(emery.nn.ParameterList([emery.ones(2), emery.ones(3)]).parameters()))
    2
    """

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__(values)


class _Dict(_Container):
    """A dict whose items are members named by their keys, in the order of insertion."""

    def __init__(self, items: Mapping[str, Any] | Iterable[tuple[str, Any]] | None = None) -> None:
        super().__init__()
        self.update(items or {})

    def __getitem__(self, key: str) -> Any:
        return self._table()[key]

    def __setitem__(self, key: str, item: Any) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._table())

    def __contains__(self, key: str) -> bool:
        return key in self._table()

    def keys(self) -> KeysView[str]:
        return self._table().keys()

    def values(self) -> ValuesView[Any]:
        return self._table().values()

    def items(self) -> ItemsView[str, Any]:
        return self._table().items()

    def pop(self, key: str) -> Any:
        item = self[key]
        delattr(self, key)
        return item

    def clear(self) -> None:
        for key in list(self):
            delattr(self, key)

    def update(self, items: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        for key, item in dict(items).items():
            self[key] = item


class ModuleDict(_Dict):
    """A dict of modules that their parent can see.

    >>> list(emery.nn.ModuleDict({"head": emery.nn.Linear(2, 1)}).state_dict())
    ['head.weight', 'head.bias']
    """

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__(modules)


class ParameterDict(_OfParameters, _Dict):
    """A dict of parameters that their parent can see. Plain tensors become parameters.

    >>> list(emery.nn.ParameterDict({"gain": emery.ones(2)}).state_dict())
    ['gain']
    """

    def __init__(
        self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None
    ) -> None:
        # PyTorch sorts a plain dict's keys, which decides the order of an optimizer's state.
        super().__init__(sorted(parameters.items()) if type(parameters) is dict else parameters)
