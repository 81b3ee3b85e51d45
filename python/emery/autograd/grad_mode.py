"""Switching the recording of history on and off, for one thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from emery._core import is_grad_enabled, swap_grad_mode

F = TypeVar("F", bound=Callable[..., Any])


class _GradMode:
    """A context manager that is also a decorator."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = bool(enabled)
        self._outer: list[bool] = []

    def __enter__(self) -> None:
        self._outer.append(swap_grad_mode(self._enabled))

    def __exit__(self, *exception: object) -> None:
        swap_grad_mode(self._outer.pop())

    def __call__(self, function: F) -> F:
        enabled = self._enabled

        def call(target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            outer = swap_grad_mode(enabled)
            try:
                return target(*args, **kwargs)
            finally:
                swap_grad_mode(outer)

        def plain(*args: Any, **kwargs: Any) -> Any:
            return call(function, *args, **kwargs)

        # The mode holds only while the generator runs, not while its consumer does.
        def stepwise(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps = function(*args, **kwargs)
            resume, value = steps.send, None
            while True:
                try:
                    item = call(resume, value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = steps.send, (yield item)
                except BaseException as error:
                    resume, value = steps.throw, error

        wrapper = stepwise if inspect.isgeneratorfunction(function) else plain
        return cast(F, functools.wraps(function)(wrapper))


class _FixedMode(_GradMode):
    """Decorates with or without parentheses."""

    @overload
    def __new__(cls, mode: F) -> F: ...  # type: ignore[misc]
    @overload
    def __new__(cls, mode: bool = ...) -> Self: ...
    def __new__(cls, mode: Any = None) -> Any:
        return cls()(mode) if callable(mode) else object.__new__(cls)


class no_grad(_FixedMode):
    """Stops ops from recording history, which saves time and memory.

    >>> x = emery.ones(2, requires_grad=True)
    >>> with emery.no_grad():
    ...     (x * 2).requires_grad
    False
    """

    def __init__(self, mode: Any = None) -> None:
        self._enabled, self._outer = False, []


class enable_grad(_FixedMode):
    """Records history again inside `no_grad`."""

    def __init__(self, mode: Any = None) -> None:
        super().__init__(True)


class inference_mode(_FixedMode):
    """The same as `no_grad`, unless `mode` is false. Its results are ordinary tensors."""

    def __init__(self, mode: Any = True) -> None:
        super().__init__(not mode)


class set_grad_enabled(_GradMode):
    """Sets the mode at once; as a context manager or decorator, only for that scope."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        self._outer.append(is_grad_enabled())
        swap_grad_mode(self._enabled)

    def __enter__(self) -> None:
        if not self._outer:
            super().__enter__()

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)
