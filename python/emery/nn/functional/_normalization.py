"""Standardising over parts of a tensor. The layers of the same names describe each."""

from emery._core import batch_norm, group_norm, instance_norm, layer_norm, rms_norm

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]
