"""Support vector machines."""

from emery.svm._linear import LinearSVC
from emery.svm._svc import SVC
from emery.svm._svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC"]
