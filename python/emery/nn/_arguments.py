"""Turns the arguments that layers share into the forms that they store."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

from emery import _core, _types
from emery.nn._allowance import take_weights
from emery.nn.parameter import Parameter

Device: TypeAlias = _types.device | str | None
DType: TypeAlias = _types.dtype | None


def per_axis(who: str, name: str, value: Any, axes: int) -> tuple[int, ...]:
    """An integer for each axis, from one for all of them or one for each."""
    values = tuple(map(operator.index, value if isinstance(value, Iterable) else (value,)))
    if len(values) not in (1, axes):
        raise ValueError(f"{who}: {name} must be an integer or {axes} of them, but is {value}")
    return values * (axes // len(values))


def blank_parameter(*shape: int, device: Device, dtype: DType) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    take_weights(math.prod(shape))
    return Parameter(_core.empty(shape, device=device, dtype=dtype))
