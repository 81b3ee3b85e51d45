"""Ready networks. `emery.save` stores them without pickle."""

from emery.models._autoencoder import VAE, Autoencoder
from emery.models._cnn import CNN
from emery.models._coral import CoralLayer, coral_labels, coral_loss, coral_probabilities
from emery.models._gpt import GPT
from emery.models._mlp import MLP
from emery.models._resnet import ResNet, resnet18, resnet34, resnet50
from emery.models._seq2seq import Seq2Seq
from emery.models._sequence_classifier import SequenceClassifier
from emery.models._uncertainty import Ensemble, GaussianHead, Uncertainty, gaussian_loss

__all__ = [
    "CNN",
    "GPT",
    "MLP",
    "VAE",
    "Autoencoder",
    "CoralLayer",
    "Ensemble",
    "GaussianHead",
    "ResNet",
    "Seq2Seq",
    "SequenceClassifier",
    "Uncertainty",
    "coral_labels",
    "coral_loss",
    "coral_probabilities",
    "gaussian_loss",
    "resnet18",
    "resnet34",
    "resnet50",
]
