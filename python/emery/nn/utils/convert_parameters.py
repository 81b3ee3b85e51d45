"""A model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from emery import _core
from emery._core import Tensor


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of all the parameters, joined into one vector."""
    return _core.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Points the parameters at consecutive parts of `vec`."""
    parameters = list(parameters)
    parts = vec.split([parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data = part.view_as(parameter)
