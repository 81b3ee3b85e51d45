"""What scikit-learn needs in order to accept our estimators. Emery never imports it first."""

import functools
import importlib
import sys
from typing import Any, TypeVar

E = TypeVar("E", bound=Exception)


def make_tags(kind: str | None, *, transforms: bool) -> Any:
    """Describe an estimator in scikit-learn's own tag classes."""
    utils = importlib.import_module("sklearn.utils")
    transformer = utils.TransformerTags(preserves_dtype=["float64", "float32"])
    return utils.Tags(
        estimator_type=kind,
        target_tags=utils.TargetTags(required=kind == "classifier"),
        classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
        transformer_tags=transformer if transforms else None,
    )


def default_output() -> str:
    """What `sklearn.set_config` has asked of all transformers."""
    sklearn = sys.modules.get("sklearn")
    return sklearn.get_config()["transform_output"] if sklearn else "default"


def make_exception(kind: type[E], message: str) -> E:
    """Make an error or warning that is also scikit-learn's of that name, once that is imported."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    ours: type = kind
    joined: type[E] = kind if theirs is None else _join(ours, theirs)
    return joined(message)


@functools.cache
def _join(ours: type, theirs: type) -> type:
    # Pickle cannot find this class by name, and errors are pickled on leaving a worker process.
    members = {
        "__module__": ours.__module__,
        "__reduce__": lambda self: (make_exception, (ours, *self.args)),
    }
    return type(ours.__name__, (ours, theirs), members)
