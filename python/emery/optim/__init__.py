"""Optimizers, each of which updates a group of parameters in one native call."""

from emery.optim import lr_scheduler
from emery.optim.adadelta import Adadelta
from emery.optim.adagrad import Adagrad
from emery.optim.adam import Adam
from emery.optim.adamw import AdamW
from emery.optim.optimizer import Optimizer
from emery.optim.rmsprop import RMSprop
from emery.optim.sgd import SGD

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
