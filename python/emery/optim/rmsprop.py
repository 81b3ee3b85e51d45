"""RMSprop (Tieleman and Hinton, 2012)."""

from emery import _core
from emery.optim._native import NativeOptimizer
from emery.optim.optimizer import Group, ParamsT


class RMSprop(NativeOptimizer):
    """Subtracts lr g / (sqrt(v) + eps), where v is a running mean of the squared gradient.

    Each step keeps the share `alpha` of v. `centered` uses the gradient's variance instead.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.RMSprop([weight]).step()
    >>> round(weight.item(), 4)
    0.9
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            alpha=alpha,
            eps=eps,
            centered=centered,
            weight_decay=weight_decay,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _update(self, group: Group) -> None:
        _core.rmsprop_step(
            group["params"],
            self.state,
            group["lr"],
            group["weight_decay"],
            group["maximize"],
            group["alpha"],
            group["eps"],
            group["momentum"],
            group["centered"],
        )
