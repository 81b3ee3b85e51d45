"""Ready networks. `emery.save` stores them without pickle."""

from emery.models._cnn import CNN
from emery.models._mlp import MLP

__all__ = ["CNN", "MLP"]
