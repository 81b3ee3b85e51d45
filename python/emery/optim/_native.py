"""What the built-in optimizers share: checks of their options, and the loop over groups."""

from collections.abc import Callable
from typing import Any

from emery._core import Tensor
from emery.autograd.grad_mode import enable_grad
from emery.optim.optimizer import Group, Optimizer, ParamsT

_NOT_NEGATIVE = "lr eps weight_decay momentum alpha rho lr_decay initial_accumulator_value".split()
_BUFFERS = "momentum_buffer exp_avg exp_avg_sq max_exp_avg_sq square_avg grad_avg sum acc_delta"


class NativeOptimizer(Optimizer):
    """An optimizer whose rule is a kernel. The kernel's binding makes each parameter's state.

    `foreach`, `fused` and `capturable` choose among routes to one result, and have no effect.
    """

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        for name in _NOT_NEGATIVE:
            self._require(defaults.get(name, 0) >= 0, name, "at least 0", defaults.get(name))
        if defaults["differentiable"]:
            raise NotImplementedError(
                f"{type(self).__name__}: only differentiable=False is supported; "
                "write the update with tensor ops to differentiate through it"
            )
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        for group in self.param_groups:
            self._update(group)
        return loss

    def _update(self, group: Group) -> None:
        raise NotImplementedError

    def _check_state(self, number: int, parameter: Tensor, entries: Any) -> None:
        # Each step checks its operands too, but could not say which checkpoint was the wrong one.
        subject = f"the saved state of parameter {number}"
        self._require(isinstance(entries, dict), subject, "a dict", type(entries).__name__)
        for name in _BUFFERS.split():
            if (value := entries.get(name)) is not None:
                found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
                needed = f"a tensor of its shape, {tuple(parameter.shape)}"
                self._require(found == parameter.shape, f"{name} in {subject}", needed, found)

    def _require(self, holds: object, name: str, needed: str, value: object) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {needed}, but is {value}")
