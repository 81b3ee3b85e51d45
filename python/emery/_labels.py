"""The one check of class labels, their encoding as integers, and the weights of classes."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery._inputs import check_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

Labels: TypeAlias = "NDArray[Any]"
Codes: TypeAlias = "NDArray[np.int64]"


def check_labels(who: str, data: Any, name: str = "y", rows: int | None = None) -> Labels:
    """Return `data` as a vector of strings, booleans or whole numbers, none of them missing."""
    labels = np.asarray(data)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or len(labels) == 0 or rows not in (None, len(labels)):
        raise ValueError(
            f"{who}: {name} must have shape ({rows or 'samples'},), but has shape {labels.shape}"
        )
    if labels.dtype == object and not all(issubclass(t, str) for t in set(map(type, labels))):
        labels = np.array(labels.tolist())
        if labels.dtype.kind not in "biuf":
            raise ValueError(
                f"{who}: {name} must be all strings or all numbers, with none missing, "
                f"but holds {_one_of_each_type(np.asarray(data))}"
            )
    if labels.dtype.kind == "c":
        raise ValueError(f"{who}: Complex data not supported as {name}")
    if labels.dtype.kind == "f":
        whole = np.isfinite(labels) & (labels == np.round(labels))
        if not whole.all():
            raise ValueError(
                f"{who}: {name} must hold class labels, not continuous or missing values, "
                f"but holds {labels[~whole][0]}"
            )
    return labels


def encode_labels(labels: Labels) -> tuple[Labels, Codes]:
    """The distinct labels in order and in their own dtype, and each label's place among them."""
    if labels.dtype.kind in "biuf":
        least, most = int(labels.min()), int(labels.max())
        if most - least <= len(labels) and abs(least) < 2**53:  # Counting beats sorting.
            offsets = labels.astype(np.int64)
            if least:
                offsets -= least
            present = np.bincount(offsets) > 0
            classes = (present.nonzero()[0] + least).astype(labels.dtype)
            return classes, offsets if present.all() else (present.cumsum() - 1)[offsets]
        return np.unique(labels, return_inverse=True)
    if labels.dtype == object:  # Hashing beats comparing Python's strings.
        items = labels.tolist()
        places = {label: place for place, label in enumerate(sorted(set(items)))}
        codes = np.fromiter(map(places.__getitem__, items), np.int64, len(items))
        return np.array(list(places), dtype=object), codes
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def encode_groups(who: str, data: Any, name: str) -> tuple[Labels, Codes]:
    """Check and encode groups, which may be anything that sorts, such as fractions or intervals."""
    values = np.asarray(data)
    try:
        return encode_labels(check_labels(who, values, name))
    except ValueError:
        if values.ndim == 1 and len(values):
            with contextlib.suppress(TypeError):  # What is missing does not sort, or equal itself.
                distinct, codes = encode_labels(values.astype(object))
                if (distinct == distinct).all() and distinct[0] is not None:
                    return distinct, codes
        raise


def missing_targets(who: str) -> ValueError:
    return ValueError(f"{who} requires y to be passed, but the target y is None")


def require_targets(who: str, y: Any) -> Any:
    if y is None:
        raise missing_targets(who)
    return y


def find_places(classes: Labels, labels: Labels, absent: int = -1) -> Codes:
    """The place of each label among the classes, which need not be sorted, or else `absent`."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, absent) for label in labels.tolist()], np.int64)


def find_labels(who: str, labels: Labels, classes: Labels) -> Codes:
    """Each label's place among `classes`, which must hold them all."""
    distinct, codes = encode_labels(labels)
    places = find_places(classes, distinct)
    if unseen := distinct[places < 0].tolist():
        raise ValueError(f"{who}: y contains previously unseen labels: {unseen[:10]}")
    return places[codes]


def class_weights(
    who: str, class_weight: Any, classes: Labels, codes: Codes, weights: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """One weight for each class. "balanced" gives each the same total of the rows' `weights`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(codes, weights, len(classes))
        share = totals.sum() / len(classes)
        balanced: NDArray[np.float64] = share / np.where(totals > 0, totals, np.inf)
        return balanced
    labels = classes.tolist()
    # A fold may lack a class that is named, but then every class that it has should be named too.
    if (strange := class_weight.keys() - labels) and not class_weight.keys() >= set(labels):
        raise ValueError(f"{who}: class_weight names {strange}, but the classes are {classes}")
    chosen = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    if not (np.isfinite(chosen) & (chosen >= 0)).all():
        raise ValueError(
            f"{who}: class_weight must be finite and not negative, but is {class_weight}"
        )
    return chosen


def weigh_rows(
    who: str, class_weight: Any, classes: Labels, codes: Codes, sample_weight: Any
) -> NDArray[np.float64] | None:
    """Check `sample_weight`, and multiply it by each row's class weight. None means all ones."""
    weights = check_weights(who, sample_weight, len(codes))
    if class_weight is None:
        return weights
    by_class = class_weights(who, class_weight, classes, codes, weights)[codes]
    return check_weights(who, by_class if weights is None else by_class * weights, len(codes))


def _one_of_each_type(labels: Labels) -> list[Any]:
    return list({type(label): label for label in labels.flat[::-1]}.values())
