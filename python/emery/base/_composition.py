"""What estimators made of a list of named parts share. The parts may be scikit-learn's."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from emery._parameters import ESTIMATOR
from emery.base._estimator import BaseEstimator


class Composition(BaseEstimator):
    """Each part is a tuple `(name, estimator, ...)`, whose parameters are `name__parameter`."""

    _parts_parameter: ClassVar[str]
    verbose: bool

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, the parts and their parameters."""
        params = super().get_params(deep)
        for name, part in self._named_parts().items() if deep else ():
            params[name] = part
            if ESTIMATOR.accepts(part):
                params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, or replace a part by giving its name."""
        if self._parts_parameter in params:
            setattr(self, self._parts_parameter, params.pop(self._parts_parameter))
        if replaced := {name: params.pop(name) for name in self._named_parts() if name in params}:
            parts = getattr(self, self._parts_parameter)
            changed = [(name, replaced.get(name, part), *rest) for name, part, *rest in parts]
            setattr(self, self._parts_parameter, changed)
        return super().set_params(**params)

    def _nested(self) -> dict[str, Any]:
        return super()._nested() | self._named_parts()

    def _named_parts(self) -> dict[str, Any]:
        try:
            return {name: part for name, part, *_ in getattr(self, self._parts_parameter)}
        except (TypeError, ValueError):  # Parameters may be anything until `fit` checks them.
            return {}

    def _check_names(self) -> None:
        names = [name for name, *_ in getattr(self, self._parts_parameter)]
        if len(set(names)) < len(names) or any("__" in n or n in self._defaults() for n in names):
            raise ValueError(
                f"{self._name}: names must differ from each other and from the parameters, "
                f"and have no '__', but are {names}"
            )

    def _route(self, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Share out a fit's `name__parameter` arguments among the parts."""
        routed: dict[str, dict[str, Any]] = {name: {} for name in self._named_parts()}
        for key, value in params.items():
            name, _, parameter = key.partition("__")
            if not parameter or name not in routed:
                raise ValueError(
                    f"{self._name}: an argument of fit must be named part__parameter, "
                    f"for one of the parts {list(routed)}, but is {key!r}"
                )
            routed[name][parameter] = value
        return routed

    @contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.verbose:
            print(f"{self._name}: fitted {name} in {time.perf_counter() - start:.1f} s")


def fit_transform(part: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    if hasattr(part, "fit_transform"):
        return part.fit_transform(X, y, **params)
    return part.fit(X, y, **params).transform(X)


def is_transformer(part: Any) -> bool:
    fits = hasattr(part, "fit") or hasattr(part, "fit_transform")
    return fits and hasattr(part, "transform") and not isinstance(part, type)


def set_output(who: str, parts: Sequence[Any], transform: str | None) -> None:
    """Pass `set_output` on to the parts that transform."""
    for part in parts:
        if transform is not None and hasattr(part, "transform"):
            if not hasattr(part, "set_output"):
                raise ValueError(f"{who}: every transformer needs set_output, but {part} has none")
            part.set_output(transform=transform)


def name_parts(parts: Sequence[Any]) -> list[str]:
    """The classes' names in lower case, numbered where they repeat."""
    names = [part if isinstance(part, str) else type(part).__name__.lower() for part in parts]
    counts = Counter(names)
    return [f"{n}-{names[: i + 1].count(n)}" if counts[n] > 1 else n for i, n in enumerate(names)]
