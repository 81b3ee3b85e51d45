"""Rules for estimators' parameters, stated as data and checked by `fit`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = "int | np.random.RandomState | None"


class Rule:
    """A set of accepted values, and words for it. `a | b` accepts what either does."""

    def __init__(self, description: str, accepts: Callable[[Any], bool]) -> None:
        self.description = description
        self.accepts = accepts

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def integer(least: int, most: int = 2**63 - 1) -> Rule:
    return Rule(
        f"an integer from {least}" + (f" to {most}" if most < 2**63 - 1 else " up"),
        lambda value: isinstance(value, (int, Integral)) and least <= int(value) <= most,
    )


def real(least: float = -math.inf, most: float = math.inf) -> Rule:
    """Finite numbers from `least` to `most`, both included."""
    bounds = f" from {least} to {most}" if most < math.inf else f" from {least} up"
    return Rule(
        "a finite number" + (bounds if (least, most) != (-math.inf, math.inf) else ""),
        lambda value: _is_finite(value) and least <= value <= most,
    )


def above(least: float, *, below: float = math.inf, most: float = math.inf) -> Rule:
    """Finite numbers greater than `least`, and less than `below` or no more than `most`."""
    upper = f" and below {below}" if below < math.inf else ""
    upper += f" and at most {most}" if most < math.inf else ""
    return Rule(
        f"a finite number above {least}{upper}",
        lambda value: _is_finite(value) and least < value < below and value <= most,
    )


def _is_finite(value: Any) -> bool:
    return isinstance(value, (float, int, Real)) and -math.inf < float(value) < math.inf


def _is_number_type(value: Any) -> bool:
    try:
        return np.dtype(value).kind in "biuf"
    except TypeError:
        return False


def instance_of(description: str, *kinds: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, kinds))


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("a boolean", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("a callable", callable)
ARRAY = Rule(
    "an array",
    lambda value: (
        isinstance(value, list | tuple) or (hasattr(value, "__array__") and not np.isscalar(value))
    ),
)
SEED = (
    NONE
    | integer(0, 2**32 - 1)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
)
NAN = Rule("NaN", lambda value: isinstance(value, float | np.floating) and math.isnan(value))
INFINITY = Rule("infinity", lambda value: isinstance(value, Real) and value == math.inf)
NUMBER_TYPE = Rule("a numeric dtype", _is_number_type)
SIZE = integer(1)
SIZES = Rule(
    "a list or tuple of positive integers",
    lambda value: isinstance(value, list | tuple) and all(map(SIZE.accepts, value)),
)
VERBOSE = integer(0) | BOOLEAN
N_JOBS = NONE | instance_of("an integer", int, Integral)
CLASS_WEIGHT = NONE | one_of("balanced") | instance_of("a dict", Mapping)
ESTIMATOR = Rule(
    "an estimator", lambda value: hasattr(value, "get_params") and not isinstance(value, type)
)


def check_parameters(estimator: object, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(value := getattr(estimator, name)):
            check_argument(type(estimator).__name__, name, value, rule)


def check_argument(who: str, name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{who}: {name} must be {rule.description}, but is {value!r}")


def make_random_state(seed: Seed) -> np.random.RandomState:
    """The generator that `random_state` stands for. None is the one that `np.random.seed` seeds."""
    if seed is None:
        return np.random.mtrand._rand
    return seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)


def draw_seed(random_state: Seed) -> int:
    """A seed for the native generator. Making a RandomState takes longer than a small fit."""
    if isinstance(random_state, int):
        return random_state << 24  # Room for each of a fit's problems to add its own number.
    return int(make_random_state(random_state).randint(2**31 - 1)) << 24
