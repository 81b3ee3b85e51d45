"""Losses. Each refuses a target of the wrong shape rather than broadcasting it."""

from emery._core import cross_entropy, mse_loss, nll_loss

__all__ = ["cross_entropy", "mse_loss", "nll_loss"]
