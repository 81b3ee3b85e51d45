"""Adagrad (Duchi, Hazan and Singer, 2011)."""

from emery import _core
from emery.optim._native import NativeOptimizer
from emery.optim.optimizer import Group, ParamsT


class Adagrad(NativeOptimizer):
    """Subtracts lr g / (sqrt(s) + eps), where s sums the squares of all gradients so far.

    At step t the learning rate is divided by 1 + (t - 1) lr_decay.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.Adagrad([weight]).step()
    >>> round(weight.item(), 4)
    0.99
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            eps=eps,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )
        # Unlike the other optimizers, PyTorch's Adagrad has its state before the first step.
        for group in self.param_groups:
            for parameter in group["params"]:
                total = _core.full_like(parameter, group["initial_accumulator_value"])
                self.state[parameter] = {"step": _core.zeros(()), "sum": total}

    def _update(self, group: Group) -> None:
        _core.adagrad_step(
            group["params"],
            self.state,
            group["lr"],
            group["weight_decay"],
            group["maximize"],
            group["lr_decay"],
            group["eps"],
            group["initial_accumulator_value"],
        )
