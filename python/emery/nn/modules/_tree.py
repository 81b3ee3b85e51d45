"""A module as a tree: adding, finding and walking over parameters, buffers and children."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from emery._core import Tensor
from emery.nn.modules._members import Members, join, present
from emery.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from emery.nn.modules.module import Module

TABLES = {
    "_own_parameters": dict,
    "_own_buffers": dict,
    "_own_modules": dict,
    "_non_persistent_buffers_set": set,
}


class _Uninitialised:
    """Is found in place of a table that `Module.__init__` would have made."""

    def __get__(self, module: object, owner: type) -> Any:
        if module is None:
            return self
        raise AttributeError(f"{owner.__name__}: its __init__ must call super().__init__() first")


_UNSET: Any = _Uninitialised()


class ModuleTree:
    """The part of `Module`, its only subclass, that keeps the members."""

    _own_parameters: dict[str, Parameter | None] = _UNSET
    _own_buffers: dict[str, Tensor | None] = _UNSET
    _own_modules: dict[str, Any] = _UNSET
    _non_persistent_buffers_set: set[str] = _UNSET

    def __init__(self) -> None:
        for name, make in TABLES.items():
            object.__setattr__(self, name, make())

    if TYPE_CHECKING:  # A real one would slow every attribute down.

        def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        initialised = "_own_modules" in vars(self)
        if isinstance(value, Parameter) or (initialised and name in self._own_parameters):
            self._set_member(self._own_parameters, name, value, "Parameter")
        elif isinstance(value, ModuleTree) or (initialised and name in self._own_modules):
            self._set_member(self._own_modules, name, value, "Module")
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif initialised and name in self._own_buffers:
            self._set_member(self._own_buffers, name, value, "Tensor")
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._unlist(name)

    def _unlist(self, name: str) -> None:
        for table in (self._own_parameters, self._own_buffers, self._own_modules):
            table.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def _set_member(self, table: dict[str, Any], name: str, value: Any, kind: str) -> None:
        if not (value is None or isinstance(value, _KINDS[kind])):
            raise TypeError(
                f"{type(self).__name__}: {name!r} must be a {kind} or None, "
                f"but got {type(value).__name__}"
            )
        if name not in table:
            self._unlist(name)
        table[name] = vars(self)[name] = value

    def _register_member(self, table: dict[str, Any], name: str, value: Any, kind: str) -> None:
        who = type(self).__name__
        if not isinstance(name, str):
            raise TypeError(f"{who}: a member's name must be a string, but is {name!r}")
        if not name or "." in name:
            raise KeyError(f"{who}: a member's name cannot be empty or have a dot, but is {name!r}")
        if name not in table and hasattr(self, name):
            raise KeyError(f"{who}: the attribute {name!r} already exists")
        self._set_member(table, name, value, kind)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter, or with None reserves its name."""
        self._register_member(self._own_parameters, name, param, "Parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that is cast with the module and, if persistent, saved, but not learned."""
        self._register_member(self._own_buffers, name, tensor, "Tensor")
        unsaved = self._non_persistent_buffers_set
        (unsaved.discard if persistent else unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child under a name that is known only as the program runs."""
        self._register_member(self._own_modules, name, module, "Module")

    register_module = add_module

    @property
    def _parameters(self) -> Members[Parameter | None]:
        return Members(self._own_parameters, self)

    @property
    def _buffers(self) -> Members[Tensor | None]:
        return Members(self._own_buffers, self)

    @property
    def _modules(self) -> Members[Any]:
        return Members(self._own_modules, self)

    def _find_member(self, path: str, kind: str) -> Any:
        parent, _, name = path.rpartition(".")
        owner = self.get_submodule(parent)
        found = getattr(owner, name, None)
        if not isinstance(found, _KINDS[kind]):
            raise AttributeError(f"{type(owner).__name__} has no {kind} named {name!r}")
        return found

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path such as "encoder.0"."""
        return self._find_member(target, "Module") if target else cast("Module", self)

    def set_submodule(self, target: str, module: Module) -> None:
        """Puts `module` at a dotted path."""
        parent, _, name = target.rpartition(".")
        self.get_submodule(parent).add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path such as "encoder.0.weight"."""
        return self._find_member(target, "Parameter")  # type: ignore[no-any-return]

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._find_member(target, "Tensor")  # type: ignore[no-any-return]

    # Walks, which give a shared member once

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly below this one, with their names."""
        return present(self._own_modules.items())

    def children(self) -> Iterator[Module]:
        """The modules directly below this one."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it with their dotted paths, parents first."""
        memo, module = set() if memo is None else memo, cast("Module", self)
        if module in memo:
            return
        if remove_duplicate:
            memo.add(module)
        yield prefix, module
        for name, child in self._own_modules.items():
            if child is not None:
                yield from child.named_modules(memo, join(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all below it, parents first."""
        return (module for _, module in self.named_modules())

    def _named_tensors(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        members = (
            (join(path, name), tensor)
            for path, owner in owners
            for name, tensor in getattr(owner, table).items()
        )
        return present(members, remove_duplicate)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their dotted paths."""
        return self._named_tensors("_own_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """What an optimizer updates. Tied weights come once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their dotted paths."""
        return self._named_tensors("_own_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are part of the state, but are not learned."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))


_KINDS = {"Parameter": Parameter, "Tensor": Tensor, "Module": ModuleTree}
