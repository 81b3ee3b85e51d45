"""Losses."""

from __future__ import annotations

from emery._core import Tensor

__all__ = ["cross_entropy", "mse_loss"]


def _reduce(losses: Tensor, reduction: str) -> Tensor:
    return {"none": Tensor.contiguous, "mean": Tensor.mean, "sum": Tensor.sum}[reduction](losses)  # type: ignore


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The squared differences."""
    if input.shape != target.shape:
        raise RuntimeError(f"mse_loss: the shapes {input.shape} and {target.shape} differ")
    return _reduce((input - target).square(), reduction)


def cross_entropy(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The negative log of the softmax's value at each row's class."""
    return _reduce(input.logsumexp(1) - input.gather(1, target.unsqueeze(1)).squeeze(1), reduction)
