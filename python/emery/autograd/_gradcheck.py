"""Checking gradients against finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._types import dtype
from emery.autograd.engine import grad


class GradcheckError(RuntimeError):
    """A gradient disagrees with finite differences."""


def _flat_outputs(result: Any) -> Tensor:
    outputs = result if isinstance(result, tuple | list) else (result,)
    real = [x for x in outputs if isinstance(x, Tensor) and x.is_floating_point()]
    return _core.cat([x.flatten() for x in real])


def _numerical_jacobian(evaluate: Callable[[], Tensor], x: Tensor, rows: int, eps: float) -> Any:
    jacobian, values = np.empty((rows, x.numel())), x.data
    for column, index in enumerate(np.ndindex(x.shape)):
        centre, sides = values[index].item(), []
        for step in (eps, -eps):
            values[index] = centre + step
            sides.append(evaluate().detach().double().numpy())
        values[index] = centre
        jacobian[:, column] = (sides[0] - sides[1]) / (2 * eps)
    return jacobian


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Whether the Jacobian of `func(*inputs)` from backward matches central differences.

    >>> x = emery.randn(3, dtype=emery.float64, requires_grad=True)
    >>> emery.autograd.gradcheck(emery.tanh, (x,))
    True
    """
    args = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    variables = [x for x in args if isinstance(x, Tensor) and x.requires_grad]
    if not variables:
        raise ValueError("gradcheck: at least one input must require grad")
    if any(x.dtype is not dtype.float64 for x in variables):
        warnings.warn(
            "gradcheck: the check will likely fail unless inputs are float64", stacklevel=2
        )

    outputs = _flat_outputs(func(*args))
    rows = (
        [grad(y, variables, retain_graph=True, materialize_grads=True) for y in outputs]
        if outputs.requires_grad
        else []
    )
    for position, x in enumerate(variables):
        numerical = _numerical_jacobian(lambda: _flat_outputs(func(*args)), x, len(outputs), eps)
        analytical = np.zeros_like(numerical)
        for number, row in enumerate(rows):
            analytical[number] = row[position].flatten().numpy()
        if not np.allclose(analytical, numerical, rtol=rtol, atol=atol):
            if raise_exception:
                raise GradcheckError(
                    f"gradcheck: Jacobian mismatch with respect to input {position}\n"
                    f"numerical:\n{numerical}\nanalytical:\n{analytical}"
                )
            return False
    return True


def gradgradcheck(
    func: Callable[..., Any], inputs: Tensor | Sequence[Any], **tolerances: Any
) -> bool:
    """`gradcheck` for the second derivatives of `func`."""
    args = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    upstream = _core.randn_like(_flat_outputs(func(*args)), requires_grad=True)

    def gradients(weights: Tensor, *args: Any) -> tuple[Tensor, ...]:
        variables = [x for x in args if isinstance(x, Tensor) and x.requires_grad]
        return grad(
            _flat_outputs(func(*args)),
            variables,
            weights,
            create_graph=True,
            materialize_grads=True,
        )

    return gradcheck(gradients, (upstream, *args), **tolerances)
