"""Calling a module that has hooks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from emery import _core
from emery._core import Tensor
from emery.autograd.function import Function
from emery.utils.hooks import RemovableHandle

if TYPE_CHECKING:
    from emery.nn.modules.module import Module

Grads: TypeAlias = tuple[Tensor | None, ...]


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class HookTable(dict[int, Hook]):
    """The hooks of one stage, in the order in which they run."""

    def add(self, hook: Hook, prepend: bool) -> RemovableHandle:
        handle = RemovableHandle(self)
        later = {key: self.pop(key) for key in list(self)} if prepend else {}
        self.update({handle.id: hook, **later})
        return handle

    def snapshot(self) -> list[Hook]:
        """A hook may remove itself as it runs."""
        return list(self.values())


class Hooks:
    """All of a module's hooks."""

    def __init__(self) -> None:
        self.before_forward, self.after_forward = HookTable(), HookTable()
        self.before_backward, self.after_backward = HookTable(), HookTable()

    def __call__(self, module: Module, /, *args: Any, **kwargs: Any) -> Any:
        pending, output = self.after_forward.snapshot(), None

        def run_after(hook: Hook) -> Any:
            return hook.function(module, args, *[kwargs] * hook.with_kwargs, output)

        try:
            for hook in self.before_forward.snapshot():
                changed = hook.function(module, args, *[kwargs] * hook.with_kwargs)
                if changed is not None:
                    args, kwargs = changed if hook.with_kwargs else (_as_tuple(changed), kwargs)
            watch = None
            if (self.before_backward or self.after_backward) and _core.is_grad_enabled():
                watch = _BackwardWatch(self, module)
                args = watch.inputs(args)
            output = module.forward(*args, **kwargs)
            while pending:
                changed = run_after(pending.pop(0))
                output = output if changed is None else changed
        except Exception:
            for hook in pending:
                if hook.always_call:
                    run_after(hook)
            raise
        return watch.outputs(output) if watch else output


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


class _Tap(Function):
    """Passes tensors on, and lets `listener` see and replace all their gradients at once."""

    @staticmethod
    def forward(ctx: Any, listener: Callable[[Grads], Grads], *tensors: Tensor) -> Any:
        ctx.listener = listener
        # An in-place op on a view would take the gradient around this node.
        return tuple(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, *ctx.listener(grads)


def _needs_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _tap(values: tuple[Any, ...], listener: Callable[[Grads], Grads]) -> tuple[Any, ...]:
    """`values`, wired so that `listener` gets a gradient or None for each."""
    places, count = [i for i, value in enumerate(values) if _needs_grad(value)], len(values)

    def listen(grads: Grads) -> Grads:
        known = dict(zip(places, grads, strict=True))
        replaced = listener(tuple(known.get(i) for i in range(count)))
        return tuple(replaced[i] for i in places)

    tapped = dict(zip(places, _Tap.apply(listen, *(values[i] for i in places)), strict=True))
    return tuple(tapped.get(i, value) for i, value in enumerate(values))


class _BackwardWatch:
    """Runs the backward hooks for one call of a module."""

    def __init__(self, hooks: Hooks, module: Module) -> None:
        self._before, self._after = (
            hooks.before_backward.snapshot(),
            hooks.after_backward.snapshot(),
        )
        self._module = module
        self._grad_output: Grads | None = None
        self._absent_grad_input: Grads | None = None

    def inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not any(map(_needs_grad, args)):
            self._absent_grad_input = (None,) * len(args)
        return _tap(args, self._leave)

    def outputs(self, output: Any) -> Any:
        tapped = _tap(_as_tuple(output), self._enter)
        if not isinstance(output, tuple):
            return tapped[0]
        return getattr(output, "_make", type(output))(tapped)

    def _enter(self, grad_output: Grads) -> Grads:
        self._grad_output = grad_output = self._run(self._before, grad_output)
        if self._absent_grad_input is not None:
            self._leave(self._absent_grad_input)
        return grad_output

    def _leave(self, grad_input: Grads) -> Grads:
        grad_output, self._grad_output = self._grad_output, None
        # A second derivative can reach the inputs without passing the outputs.
        return (
            grad_input if grad_output is None else self._run(self._after, grad_input, grad_output)
        )

    def _run(self, hooks: list[Hook], grads: Grads, *others: Grads) -> Grads:
        for hook in hooks:
            changed = hook.function(self._module, grads, *others)
            if changed is None:
                continue
            if not isinstance(changed, tuple | list) or len(changed) != len(grads):
                raise RuntimeError(
                    f"{type(self._module).__name__}: a backward hook must return None or a tuple "
                    f"of {len(grads)} gradients, but returned {changed!r}"
                )
            grads = tuple(changed)
        return grads
