"""Limiting the size of gradients, in place."""

import math
from collections.abc import Iterable

from emery import _core
from emery._core import Tensor


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients so that, as one vector, their norm is at most `max_norm`.

    Returns the norm that they had before.

    >>> weight = emery.zeros(2, requires_grad=True)
    >>> weight.grad = emery.tensor([3.0, 4.0])
    >>> emery.nn.utils.clip_grad_norm_([weight], 1.0), weight.grad
    (tensor(5.), tensor([0.6000, 0.8000]))
    """
    tensors, order = _as_list(parameters), float(norm_type)
    norm = _core.grad_norm(tensors) if order == 2 else _norm_of_norms(tensors, order)
    size = norm.item()
    if error_if_nonfinite and not math.isfinite(size):
        raise RuntimeError(
            f"clip_grad_norm_: the gradients' norm of order {order} is non-finite ({size}), so "
            "they cannot be clipped; error_if_nonfinite=False scales them regardless"
        )
    factor = float(max_norm) / (size + 1e-6)
    if factor < 1 or math.isnan(factor):
        _core.scale_grads(tensors, factor)
    return norm


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamps every element of the gradients to [-clip_value, clip_value].

    >>> weight = emery.zeros(2, requires_grad=True)
    >>> weight.grad = emery.tensor([-3.0, 0.5])
    >>> emery.nn.utils.clip_grad_value_([weight], 1.0)
    >>> weight.grad
    tensor([-1.0000,  0.5000])
    """
    _core.clamp_grads(_as_list(parameters), clip_value)


def _as_list(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def _norm_of_norms(parameters: list[Tensor], order: float) -> Tensor:
    norms = [p.grad.detach().norm(order) for p in parameters if p.grad is not None and p.numel()]
    return _core.stack(norms).norm(order) if norms else _core.zeros(())
