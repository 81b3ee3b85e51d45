"""The base of all layers and models."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from emery import _core, _types
from emery._core import Tensor
from emery._tensor.conversion import requested_dtype
from emery.nn.modules import _state
from emery.nn.modules._hooks import Hook, Hooks
from emery.nn.modules._members import present
from emery.nn.modules._tree import TABLES, ModuleTree
from emery.utils.hooks import RemovableHandle

__all__ = ["Module"]


class Module(ModuleTree):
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

    def __init__(self) -> None:
        ModuleTree.__init__(self)
        object.__setattr__(self, "training", True)
        object.__setattr__(self, "_call_hooks", None)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    else:
        __call__ = _core.make_module_call()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the module rather than this, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__}: a module needs a forward method")

    def __copy__(self) -> Self:
        """Shares the members and the hooks, but not the tables that list them."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        vars(twin).update({name: copy.copy(vars(self)[name]) for name in (*TABLES, "_call_hooks")})
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What pickle would do anyway. Subclasses that upgrade old state call it."""
        vars(self).update(state)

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
        """Turns off what happens only in training."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreezes the parameters, or with False freezes them."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients, or fills them with zeros."""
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
        """Casts to a dtype, or to that of a tensor type such as `FloatTensor`."""
        return self.to(_core.empty(0).type(dst_type))

    def float(self) -> Self:
        """Casts to float32."""
        return self.to(_types.dtype.float32)

    def double(self) -> Self:
        """Casts to float64."""
        return self.to(_types.dtype.float64)

    def half(self) -> Self:
        """Casts to float16."""
        return self.to(_types.dtype.float16)

    def bfloat16(self) -> Self:
        """Casts to bfloat16."""
        return self.to(_types.dtype.bfloat16)

    def cpu(self) -> Self:
        """Does nothing, since modules are always on the CPU."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Raises an error, since Emery runs only on the CPU."""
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
