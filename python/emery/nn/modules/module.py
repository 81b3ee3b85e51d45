"""The base of all layers and models."""

from __future__ import annotations

import builtins
import copy
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from emery import _core, _types
from emery._core import Tensor
from emery._tensor.conversion import requested_dtype
from emery.nn.modules import _state
from emery.nn.modules._hooks import Hook, Hooks
from emery.nn.modules._members import Members, join, present
from emery.nn.parameter import Buffer, Parameter
from emery.utils.hooks import RemovableHandle

__all__ = ["Module"]


class _Uninitialised:
    """Is found in place of a table that `Module.__init__` would have made."""

    def __get__(self, module: object, owner: type) -> Any:
        if module is None:
            return self
        raise AttributeError(f"{owner.__name__}: its __init__ must call super().__init__() first")


_UNSET: Any = _Uninitialised()


class Module:
    """A function with state. Subclasses assign parameters and modules, and define `forward`.

    >>> class Scale(emery.nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = emery.nn.Parameter(emery.tensor(2.0))
    ...
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale()(emery.ones(2)).tolist(), list(Scale().state_dict())
    ([2.0, 2.0], ['factor'])
    """

    training: bool
    _call_hooks: Hooks | None = None
    _own_parameters: dict[str, Parameter | None] = _UNSET
    _own_buffers: dict[str, Tensor | None] = _UNSET
    _own_modules: dict[str, Any] = _UNSET
    _non_persistent_buffers_set: set[str] = _UNSET

    def __init__(self) -> None:
        for name, value in _fresh_attributes().items():
            object.__setattr__(self, name, value)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    else:
        __call__ = _core.make_module_call()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the module rather than this, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__}: a module needs a forward method")

    # Members

    if TYPE_CHECKING:  # A real one would slow every attribute down.

        def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        initialised = "_own_modules" in vars(self)
        if isinstance(value, Parameter) or (initialised and name in self._own_parameters):
            self._set_member(self._own_parameters, name, value, Parameter)
        elif isinstance(value, Module) or (initialised and name in self._own_modules):
            self._set_member(self._own_modules, name, value, Module)
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif initialised and name in self._own_buffers:
            self._set_member(self._own_buffers, name, value, Tensor)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._unlist(name)

    def _unlist(self, name: str) -> None:
        for table in (self._own_parameters, self._own_buffers, self._own_modules):
            table.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def _set_member(
        self, table: dict[str, Any], name: str, value: Any, kind: builtins.type
    ) -> None:
        if not (value is None or isinstance(value, kind)):
            raise TypeError(
                f"{type(self).__name__}: {name!r} must be a {kind.__name__} or None, "
                f"but got {type(value).__name__}"
            )
        if name not in table:
            self._unlist(name)
        table[name] = vars(self)[name] = value

    def _register_member(
        self, table: dict[str, Any], name: str, value: Any, kind: builtins.type
    ) -> None:
        who = type(self).__name__
        if not isinstance(name, str):
            raise TypeError(f"{who}: a member's name must be a string, but is {name!r}")
        if not name or "." in name:
            raise KeyError(f"{who}: a member's name cannot be empty or have a dot, but is {name!r}")
        if name not in table and hasattr(self, name):
            raise KeyError(f"{who}: the attribute {name!r} already exists")
        self._set_member(table, name, value, kind)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register_member(self._own_parameters, name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that is cast with the module and, if persistent, saved, but not learned."""
        self._register_member(self._own_buffers, name, tensor, Tensor)
        unsaved = self._non_persistent_buffers_set
        (unsaved.discard if persistent else unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register_member(self._own_modules, name, module, Module)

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

    def __copy__(self) -> Self:
        """Shares the members, but not the tables that list them."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        vars(twin).update({name: copy.copy(vars(self)[name]) for name in _fresh_attributes()})
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What pickle would do anyway. Subclasses that upgrade old state call it."""
        vars(self).update(state)

    def _find_member(self, path: str, kind: builtins.type) -> Any:
        parent, _, name = path.rpartition(".")
        owner = self.get_submodule(parent)
        found = getattr(owner, name, None)
        if not isinstance(found, kind):
            raise AttributeError(f"{type(owner).__name__} has no {kind.__name__} named {name!r}")
        return found

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path such as "encoder.0"."""
        return self._find_member(target, Module) if target else self

    def set_submodule(self, target: str, module: Module) -> None:
        parent, _, name = target.rpartition(".")
        self.get_submodule(parent).add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        return self._find_member(target, Parameter)  # type: ignore[no-any-return]

    def get_buffer(self, target: str) -> Tensor:
        return self._find_member(target, Tensor)  # type: ignore[no-any-return]

    # Walks, which give a shared member once

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return present(self._own_modules.items())

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._own_modules.items():
            if child is not None:
                yield from child.named_modules(memo, join(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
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
        return self._named_tensors("_own_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """What an optimizer updates. Tied weights come once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_tensors("_own_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    # Changes to the whole tree

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Calls `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Turns on or off what happens only in training, such as dropout."""
        if not isinstance(mode, bool):
            raise ValueError(f"{type(self).__name__}: train needs True or False, but got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad = parameter.grad.detach().zero_()

    def to(
        self,
        *args: Any,
        device: Any = None,
        dtype: _types.dtype | None = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Casts the floating-point parameters, gradients and buffers. A device must be the CPU."""
        dtype = requested_dtype(args, dtype, device)
        if dtype is None:
            return self
        if not _core.empty(0, dtype=dtype).is_floating_point():
            raise TypeError(f"{type(self).__name__}: to needs a floating-point dtype, not {dtype}")
        return self._apply(lambda x: _core.cast(x, dtype) if x.is_floating_point() else x)

    def _apply(self, fn: Callable[[Tensor], Tensor]) -> Self:
        """Replaces every parameter's data, gradient and buffer. Subclasses add their own state."""
        for child in self.children():
            child._apply(fn)
        for parameter in self.parameters(recurse=False):
            grad, parameter.grad = parameter.grad, None
            parameter.data = fn(parameter.detach())
            parameter.grad = None if grad is None else fn(grad.detach())
        for name, buffer in present(self._own_buffers.items(), remove_duplicate=False):
            self._buffers[name] = fn(buffer)
        return self

    def type(self, dst_type: Any) -> Self:
        return self.to(_core.empty(0).type(dst_type))

    def float(self) -> Self:
        return self.to(_types.dtype.float32)

    def double(self) -> Self:
        return self.to(_types.dtype.float64)

    def half(self) -> Self:
        return self.to(_types.dtype.float16)

    def bfloat16(self) -> Self:
        return self.to(_types.dtype.bfloat16)

    def cpu(self) -> Self:
        return self

    def cuda(self, device: Any = None) -> Self:
        return self.to("cuda")

    # Saving

    def state_dict(
        self,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted name, on the module's own memory.

        A module that defines `get_extra_state` and `set_extra_state` adds one entry of any type.
        """
        destination = OrderedDict() if destination is None else destination
        for name, tensor in _state.saved_tensors(self):
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(self, "get_extra_state"):
            destination[prefix + _state.EXTRA_STATE] = self.get_extra_state()
        for name, child in present(self._own_modules.items(), remove_duplicate=False):
            child.state_dict(
                destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
            )
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _state.IncompatibleKeys:
        """Copies values in, or with `assign` takes the tensors. An error changes nothing.

        Unless `strict`, missing and unexpected keys are returned rather than refused.
        """
        return _state.load(self, state_dict, strict, assign)

    # Hooks

    def _hook_tables(self) -> Hooks:
        self._call_hooks = self._call_hooks or Hooks()
        return self._call_hooks

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`; a result replaces the arguments."""
        return self._hook_tables().before_forward.add(Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`; a result replaces the output."""
        return self._hook_tables().after_forward.add(Hook(hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, grad_output)` in backward; a result replaces `grad_output`."""
        return self._hook_tables().before_backward.add(Hook(hook), prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, grad_input, grad_output)`; a result replaces `grad_input`."""
        return self._hook_tables().after_backward.add(Hook(hook), prepend)

    register_backward_hook = register_full_backward_hook

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What is printed between the module's parentheses, before its children."""
        return ""

    def _settings(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._own_modules.items()]

    def __repr__(self) -> str:
        children = self._child_lines()
        inside = "\n".join([*self.extra_repr().splitlines(), *children])
        if children or "\n" in inside:
            inside = "\n  " + inside.replace("\n", "\n  ") + "\n"
        return f"{self._get_name()}({inside})"


def _fresh_attributes() -> dict[str, Any]:
    return {
        "training": True,
        "_call_hooks": None,
        "_own_parameters": {},
        "_own_buffers": {},
        "_own_modules": {},
        "_non_persistent_buffers_set": set(),
    }
