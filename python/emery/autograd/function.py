"""Ops whose forward and backward passes are written in Python."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from emery import _core
from emery._core import Tensor

F = TypeVar("F", bound=Callable[..., Any])


class FunctionCtx:
    """Carries values from a `Function`'s forward pass to its backward pass."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materializes_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors for `saved_tensors`. Changing one before the backward pass is an error."""
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declares inputs that the forward pass changed in place. It must return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an unused output's gradient arrives as zeros (the default) or as None."""
        self._materializes_grads = value


def once_differentiable(backward: F) -> F:
    """Marks a `backward` that cannot be differentiated, so that trying to is an error."""
    backward.once_differentiable = True  # type: ignore[attr-defined]
    return backward


class Function:
    """The base of an op with a hand-written gradient. Call it through `apply`.

    >>> class Double(emery.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x * 2
    ...
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return grad * 2
    >>> x = emery.ones(1, requires_grad=True)
    >>> Double.apply(x).backward()
    >>> x.grad
    tensor([2.])
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Takes the context, unless `setup_context` is defined, and then the inputs."""
        raise NotImplementedError("a Function needs a static forward method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Optionally fills the context, in place of `forward`."""

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Takes a gradient for each output, and returns one (or None) for each input."""
        raise NotImplementedError("a Function needs a static backward method to be differentiated")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            args = _by_position(cls, args, kwargs)
        inputs = [arg if isinstance(arg, Tensor) else None for arg in args]
        ctx = FunctionCtx(tuple(x is not None and x.requires_grad for x in inputs))
        recording = _core.swap_grad_mode(False)
        try:
            if cls.setup_context is Function.setup_context:
                result = cls.forward(ctx, *args)
            else:
                result = cls.forward(*args)
                cls.setup_context(ctx, args, result)
            if not (recording and any(ctx.needs_input_grad)):
                return result
            outputs = _own_outputs(ctx, result if isinstance(result, tuple) else (result,), inputs)
        finally:
            _core.swap_grad_mode(recording)
        _record(cls, ctx, outputs, inputs)
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _by_position(
    function: type[Function], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    context = [None] * (function.setup_context is Function.setup_context)
    bound = inspect.signature(function.forward).bind(*context, *args, **kwargs)
    bound.apply_defaults()
    return bound.args[len(context) :]


def _among(value: Any, tensors: Any) -> bool:
    return any(value is tensor for tensor in tensors)


def _own_outputs(ctx: FunctionCtx, results: tuple[Any, ...], inputs: list[Any]) -> list[Any]:
    """Replaces results that already have an identity by views, which can take a new history."""
    outputs: list[Any] = []
    for value in results:
        if _among(value, ctx._constant):
            value = value.detach()
            ctx._constant += (value,)
        elif isinstance(value, Tensor) and not _among(value, ctx._dirty):
            taken = value.requires_grad or _among(value, inputs) or _among(value, outputs)
            value = value.view_as(value) if taken else value
        outputs.append(value)
    return outputs


def _record(
    function: type[Function], ctx: FunctionCtx, outputs: list[Any], inputs: list[Any]
) -> None:
    for tensor in ctx._dirty:
        if not (_among(tensor, inputs) and _among(tensor, outputs)):
            raise RuntimeError(
                f"{function.__name__}: a dirty tensor must be an input and an output"
            )
        _core.begin_write(tensor)
    layouts = [(x.shape, x.dtype) if isinstance(x, Tensor) else None for x in outputs]
    places = [i for i, x in enumerate(outputs) if layouts[i] and not _among(x, ctx._constant)]
    input_count = len(inputs)
    passes = 0  # Several threads may be going through one retained graph.

    def rule(saved: tuple[Tensor | None, ...], grads: tuple[Tensor | None, ...]) -> Any:
        given = dict(zip(places, grads, strict=True))
        arguments = [given.get(place) for place in range(len(layouts))]
        for place, layout in enumerate(layouts):
            if arguments[place] is None and layout and ctx._materializes_grads:
                arguments[place] = _core.zeros(layout[0], dtype=layout[1])
        nonlocal passes
        passes += 1
        ctx.saved_tensors = saved
        try:
            results = function.backward(ctx, *arguments)
        finally:
            passes -= 1
            if not passes:
                ctx.saved_tensors = ()
        results = results if isinstance(results, tuple) else (results,)
        surplus_is_empty = all(result is None for result in results[input_count:])
        return results[:input_count] if surplus_is_empty else results

    # The graph holds these from here on; the context would tie them into a cycle with it.
    saved, ctx.saved_tensors, ctx._dirty, ctx._constant = ctx.saved_tensors, (), (), ()
    twice = not hasattr(function.backward, "once_differentiable")
    _core.record_function(
        function.__name__, rule, [outputs[i] for i in places], inputs, saved, twice
    )
