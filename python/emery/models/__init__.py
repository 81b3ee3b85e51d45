"""Ready networks. `emery.save` stores them without pickle."""

from emery.models._autoencoder import VAE, Autoencoder
from emery.models._cnn import CNN
from emery.models._gpt import GPT
from emery.models._mlp import MLP
from emery.models._resnet import ResNet, resnet18, resnet34, resnet50
from emery.models._seq2seq import Seq2Seq
from emery.models._sequence_classifier import SequenceClassifier

__all__ = [
    "CNN",
    "GPT",
    "MLP",
    "VAE",
    "Autoencoder",
    "ResNet",
    "Seq2Seq",
    "SequenceClassifier",
    "resnet18",
    "resnet34",
    "resnet50",
]
