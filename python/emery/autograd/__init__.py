"""Automatic differentiation."""

import contextlib
import warnings
from typing import Any

from emery._core import Tensor
from emery.autograd import functional as functional
from emery.autograd import hooks as hooks
from emery.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
from emery.autograd.engine import backward, grad
from emery.autograd.function import Function
from emery.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_VariableType):
    """The spelling of `data.detach().requires_grad_(requires_grad)` in older programs."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)


def set_detect_anomaly(mode: bool = True, check_nan: bool = True) -> contextlib.nullcontext[None]:
    """Warns that it checks nothing. Errors in the backward pass name their op in any case."""
    if mode and check_nan:
        warnings.warn("detect_anomaly: Emery does not search gradients for NaN", stacklevel=2)
    return contextlib.nullcontext()


detect_anomaly = set_detect_anomaly
