"""Helpers for training networks."""

from emery._lazy import lazy_attributes
from emery.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]

__getattr__, __dir__ = lazy_attributes(__name__)
