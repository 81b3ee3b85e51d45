"""Adadelta (Zeiler, 2012)."""

from emery import _core
from emery.optim._native import NativeOptimizer
from emery.optim.optimizer import Group, ParamsT


class Adadelta(NativeOptimizer):
    """Subtracts lr g sqrt((u + eps) / (v + eps)).

    u and v are running mean squares of the update and the gradient, which keep the share `rho`.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.Adadelta([weight]).step()
    >>> round(weight.item(), 4)
    0.9968
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        self._require(rho <= 1, "rho", "at most 1", rho)
        super().__init__(
            params,
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            maximize=maximize,
            capturable=capturable,
            foreach=foreach,
            differentiable=differentiable,
        )

    def _update(self, group: Group) -> None:
        _core.adadelta_step(
            group["params"],
            self.state,
            group["lr"],
            group["weight_decay"],
            group["maximize"],
            group["rho"],
            group["eps"],
        )
