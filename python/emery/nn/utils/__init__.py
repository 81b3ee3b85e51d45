"""Helpers for training networks."""

from emery._lazy import lazy_attributes
from emery.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_
from emery.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters
from emery.nn.utils.reparametrize import spectral_norm, weight_norm

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]

__getattr__, __dir__ = lazy_attributes(__name__)
