"""Losses. `reduction` is 'mean', 'sum' or 'none'; `size_average` and `reduce` are its old form."""

from __future__ import annotations

from emery._core import Tensor, cross_entropy, mse_loss, nll_loss
from emery.nn.modules.module import Module

__all__ = ["CrossEntropyLoss", "MSELoss", "NLLLoss"]


class _Loss(Module):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        if size_average is not None or reduce is not None:
            reduction = "mean" if size_average is None or size_average else "sum"
        self.reduction = reduction if reduce is None or reduce else "none"


class MSELoss(_Loss):
    """The squared differences of an input and a target of the same shape.

    >>> emery.nn.MSELoss()(emery.tensor([1.0, 3.0]), emery.zeros(2))
    tensor(5.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return mse_loss(input, target, None, None, self.reduction)


class _ClassLoss(_Loss):
    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index


class NLLLoss(_ClassLoss):
    """Minus the log-probability of each target class. The shapes are `CrossEntropyLoss`'s.

    >>> emery.nn.NLLLoss()(emery.tensor([[-2.0, -0.1]]), emery.tensor([0]))
    tensor(2.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return nll_loss(input, target, self.weight, None, self.ignore_index, None, self.reduction)


class CrossEntropyLoss(_ClassLoss):
    """`NLLLoss` after `LogSoftmax`, for scores of shape (C), (N, C) or (N, C, ...).

    The target holds class numbers, in the input's shape without C, or probabilities, in its whole
    shape. With class numbers, the mean divides by the total weight of the targets not ignored.

    >>> emery.nn.CrossEntropyLoss()(emery.zeros(1, 2), emery.tensor([0]))
    tensor(0.6931)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, ignore_index, reduce, reduction)
        self.label_smoothing = label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        ignored, smoothing = self.ignore_index, self.label_smoothing
        return cross_entropy(
            input, target, self.weight, None, ignored, None, self.reduction, smoothing
        )
