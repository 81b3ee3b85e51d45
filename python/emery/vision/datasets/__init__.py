"""Labelled images, read from their publishers' files or from folders."""

from emery._lazy import lazy_attributes

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "EMNIST",
    "MNIST",
    "DatasetFolder",
    "FakeData",
    "FashionMNIST",
    "ImageFolder",
    "VisionDataset",
]

__getattr__, __dir__ = lazy_attributes(
    __name__,
    CIFAR10="emery.vision.datasets.cifar",
    CIFAR100="emery.vision.datasets.cifar",
    DatasetFolder="emery.vision.datasets.folder",
    EMNIST="emery.vision.datasets.mnist",
    FakeData="emery.vision.datasets.fakedata",
    FashionMNIST="emery.vision.datasets.mnist",
    ImageFolder="emery.vision.datasets.folder",
    MNIST="emery.vision.datasets.mnist",
    VisionDataset="emery.vision.datasets.vision",
)
