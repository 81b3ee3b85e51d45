"""Stochastic gradient descent."""

from emery import _core
from emery.optim._native import NativeOptimizer
from emery.optim.optimizer import Group, ParamsT


class SGD(NativeOptimizer):
    """Subtracts `lr` times the gradient g, or with momentum `lr` times a velocity v.

    v starts as g and becomes momentum v + (1 - dampening) g. Nesterov's form subtracts
    lr (g + momentum v). `weight_decay` times the parameter is added to g first.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.SGD([weight], lr=0.1).step()
    >>> round(weight.item(), 4)
    0.7
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov:
            self._require(momentum > 0, "momentum", "positive for Nesterov's form", momentum)
            self._require(dampening == 0, "dampening", "0 for Nesterov's form", dampening)
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )

    def _update(self, group: Group) -> None:
        _core.sgd_step(
            group["params"],
            self.state,
            group["lr"],
            group["weight_decay"],
            group["maximize"],
            group["momentum"],
            group["dampening"],
            group["nesterov"],
        )
