"""The layers, one file for each family."""

# ruff: noqa: F403

from emery.nn.modules.activation import *
from emery.nn.modules.attention import *
from emery.nn.modules.batchnorm import *
from emery.nn.modules.container import *
from emery.nn.modules.conv import *
from emery.nn.modules.distance import *
from emery.nn.modules.dropout import *
from emery.nn.modules.element_loss import *
from emery.nn.modules.flatten import *
from emery.nn.modules.linear import *
from emery.nn.modules.loss import *
from emery.nn.modules.margin_loss import *
from emery.nn.modules.module import *
from emery.nn.modules.nonlinearity import *
from emery.nn.modules.normalization import *
from emery.nn.modules.padding import *
from emery.nn.modules.pooling import *
from emery.nn.modules.rnn import *
from emery.nn.modules.sparse import *
from emery.nn.modules.transformer import *
from emery.nn.modules.upsampling import *
