"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

from typing import Any

from emery.optim.adam import Adam
from emery.optim.optimizer import ParamsT


class AdamW(Adam):
    """Adam that first multiplies each parameter by 1 - lr weight_decay.

    >>> weight = emery.ones(1, requires_grad=True)
    >>> (3 * weight).sum().backward()
    >>> emery.optim.AdamW([weight], lr=0.1, weight_decay=0.5).step()
    >>> round(weight.item(), 4)
    0.85
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # The checkpoint may be a plain Adam's.
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True
