"""Classifiers that also learn from unlabelled rows, which y marks with -1."""

from emery.semi_supervised._graph import LabelPropagation, LabelSpreading
from emery.semi_supervised._self_training import SelfTrainingClassifier

__all__ = ["LabelPropagation", "LabelSpreading", "SelfTrainingClassifier"]
