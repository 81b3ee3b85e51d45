"""Adam (Kingma and Ba, 2015)."""

from emery import _core
from emery.optim._native import NativeOptimizer
from emery.optim.optimizer import Group, ParamsT


class Adam(NativeOptimizer):
    """Subtracts lr m / (sqrt(v) + eps), from unbiased running means of the gradient and its square.

    `betas` are the shares of m and v that each step keeps. `amsgrad` uses the largest v so far.
    `weight_decay` times the parameter is added to the gradient, unless it is decoupled as in AdamW.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.Adam([weight], lr=0.1).step()
    >>> round(weight.item(), 4)
    0.9
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        valid = len(betas) == 2 and all(0 <= beta < 1 for beta in betas)
        self._require(valid, "betas", "two numbers in [0, 1)", betas)
        super().__init__(
            params,
            lr=lr,
            betas=tuple(betas),
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def _update(self, group: Group) -> None:
        beta1, beta2 = group["betas"]
        _core.adam_step(
            group["params"],
            self.state,
            group["lr"],
            group["weight_decay"],
            group["maximize"],
            beta1,
            beta2,
            group["eps"],
            group["amsgrad"],
            group["decoupled_weight_decay"],
        )
