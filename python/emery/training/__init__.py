"""The training loop."""

from emery.training._trainer import History, Trainer

__all__ = ["History", "Trainer"]
