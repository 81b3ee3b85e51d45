"""What scikit-learn needs in order to accept our estimators. Emery never imports it first."""

import functools
import importlib
import sys
import warnings
from typing import Any, NamedTuple, TypeVar

E = TypeVar("E", bound=Exception)


class Tags(NamedTuple):
    """What an estimator accepts. The first three also steer the check of its input."""

    sparse: bool = False
    allow_nan: bool = False
    positive_only: bool = False  # X may hold zeros, but nothing negative.
    string: bool = False
    categorical: bool = False
    pairwise: bool = False  # X holds distances or kernel values between rows.
    multi_output: bool = False
    multi_label: bool = False
    positive_targets: bool = False
    poor_score: bool = False  # It is not expected to fit easy data well.
    preserves_dtype: tuple[str, ...] = ("float64", "float32")
    requires_fit: bool = True
    no_validation: bool = False


def make_tags(tags: Tags, kind: str | None, *, transforms: bool) -> Any:
    """Describe an estimator in scikit-learn's own tag classes."""
    utils = importlib.import_module("sklearn.utils")
    classifier = utils.ClassifierTags(poor_score=tags.poor_score, multi_label=tags.multi_label)
    return utils.Tags(
        estimator_type=kind,
        input_tags=utils.InputTags(
            sparse=tags.sparse,
            allow_nan=tags.allow_nan,
            positive_only=tags.positive_only,
            string=tags.string,
            categorical=tags.categorical,
            pairwise=tags.pairwise,
        ),
        target_tags=utils.TargetTags(
            required=kind in ("classifier", "regressor"),
            positive_only=tags.positive_targets,
            multi_output=tags.multi_output,
        ),
        classifier_tags=classifier if kind == "classifier" else None,
        regressor_tags=utils.RegressorTags(tags.poor_score) if kind == "regressor" else None,
        transformer_tags=utils.TransformerTags(list(tags.preserves_dtype)) if transforms else None,
        requires_fit=tags.requires_fit,
        no_validation=tags.no_validation,
    )


def read_tags(estimator: Any) -> Tags:
    """The tags of either library's estimator, for one that wraps it."""
    if isinstance(tags := getattr(estimator, "_tags", None), Tags):
        return tags
    if not hasattr(estimator, "__sklearn_tags__"):
        return Tags()
    theirs = estimator.__sklearn_tags__()
    parts = theirs, theirs.input_tags, theirs.classifier_tags, theirs.regressor_tags
    found = {name: getattr(p, name) for p in parts for name in Tags._fields if hasattr(p, name)}
    targets = theirs.target_tags
    return Tags(**found, multi_output=targets.multi_output, positive_targets=targets.positive_only)


def estimator_type(estimator: Any) -> str | None:
    """The kind of either library's estimator, such as "classifier"."""
    kind: str | None = getattr(estimator, "_estimator_type", None)
    if kind is None and not hasattr(estimator, "_tags") and hasattr(estimator, "__sklearn_tags__"):
        kind = estimator.__sklearn_tags__().estimator_type
    return kind


def warn(kind: type[Warning], message: str) -> None:
    """Warn in both libraries' terms, at the nearest caller outside Emery."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("emery."):
        frame, level = frame.f_back, level + 1
    warnings.warn(make_exception(kind, message), stacklevel=level)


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
