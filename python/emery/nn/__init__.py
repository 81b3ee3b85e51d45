"""Layers, losses and containers for neural networks."""

# ruff: noqa: F401, F403

from emery._lazy import lazy_attributes as _lazy_attributes
from emery.nn import functional, init
from emery.nn.modules import *
from emery.nn.parallel import DataParallel as DataParallel
from emery.nn.parameter import Buffer as Buffer
from emery.nn.parameter import Parameter as Parameter

__getattr__, __dir__ = _lazy_attributes(__name__)
