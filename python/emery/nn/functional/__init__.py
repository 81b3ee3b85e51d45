"""Layers and losses as plain functions, one file for each family."""

# ruff: noqa: F403

from emery.nn.functional._activation import *
from emery.nn.functional._attention import *
from emery.nn.functional._distance import *
from emery.nn.functional._dropout import *
from emery.nn.functional._element_loss import *
from emery.nn.functional._embedding import *
from emery.nn.functional._linear import *
from emery.nn.functional._loss import *
from emery.nn.functional._margin_loss import *
from emery.nn.functional._nonlinearity import *
from emery.nn.functional._normalization import *
from emery.nn.functional._padding import *
from emery.nn.functional._pooling import *
from emery.nn.functional._resampling import *
