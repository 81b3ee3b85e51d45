"""Decorators that put Python functions on `Tensor`."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from emery._core import Tensor

P = ParamSpec("P")
R = TypeVar("R")


def method(function: Callable[P, R]) -> Callable[P, R]:
    """Makes `function` a method too, with its first parameter as self."""
    setattr(Tensor, function.__name__, function)
    return function


def method_named(name: str) -> Callable[[Callable[..., Any]], None]:
    """For a method whose name the module needs for something else."""
    return lambda function: setattr(Tensor, name, function)


def attribute(getter: Callable[[Tensor], Any]) -> None:
    setattr(Tensor, getter.__name__, property(getter))


def numpy_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Lets `function` take `axis` for `dim` and `keepdims` for `keepdim`, as native ops do."""

    @functools.wraps(function)
    def renaming(*args: P.args, **kwargs: P.kwargs) -> R:
        if "axis" in kwargs:
            kwargs["dim"] = kwargs.pop("axis")
        if "keepdims" in kwargs:
            kwargs["keepdim"] = kwargs.pop("keepdims")
        return function(*args, **kwargs)

    return renaming
