"""Chains of transformers that end in any estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._bunch import Bunch
from emery._inputs import Names
from emery._parameters import NONE, VERBOSE, Rule, check_parameters, instance_of
from emery.base import Tags, _composition, available_if
from emery.base._composition import Composition, fit_transform, is_transformer, name_parts
from emery.base._estimator import is_fitted

__all__ = ["Pipeline", "make_pipeline"]

_STEPS = Rule(
    "a list of (name, estimator) pairs",
    lambda steps: (
        isinstance(steps, list | tuple)
        and len(steps) > 0
        and all(
            isinstance(s, list | tuple) and len(s) == 2 and isinstance(s[0], str) for s in steps
        )
    ),
)
_MEMORY = NONE | instance_of("a path", str) | Rule("a Memory", lambda m: hasattr(m, "cache"))


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _last_has(*methods: str, or_skipped: bool = False) -> Callable[[Pipeline], bool]:
    def check(pipeline: Pipeline) -> bool:
        last = pipeline._last
        return (or_skipped and _is_skipped(last)) or any(hasattr(last, name) for name in methods)

    return check


def _through_last(method: str) -> Callable[..., Any]:
    def call(self: Pipeline, X: Any, **params: Any) -> Any:
        return getattr(self._last, method)(self._prepare(X), **params)

    call.__name__, call.__doc__ = method, f"Transform X, and call the last step's `{method}`."
    return available_if(_last_has(method))(call)


class Pipeline(Composition):
    """Pass data through transformers in turn, and then to a last estimator, whose methods it has.

    Args:
        steps: (name, estimator) pairs, of Emery's or scikit-learn's. They are fitted in place, and
            one that is "passthrough" or None is skipped.
        transform_input: Must be None, since there is no metadata routing.
        memory: Has no effect: fitted transformers are not cached.
        verbose: Whether to print how long each step took to fit.

    Attributes:
        named_steps: The steps by name. Indexing takes a name, a position or a slice.

    >>> from emery.preprocessing import MinMaxScaler, PolynomialFeatures
    >>> steps = [("scale", MinMaxScaler()), ("poly", PolynomialFeatures())]
    >>> Pipeline(steps).set_params(poly__degree=3).fit([[0], [10]]).transform([[5]]).tolist()
    [[1.0, 0.5, 0.25, 0.125]]
    """

    _parts_parameter = "steps"
    _rules: ClassVar[dict[str, Rule]] = {
        "steps": _STEPS,
        "transform_input": NONE,
        "memory": _MEMORY,
        "verbose": VERBOSE,
    }
    _saved_fields = ()  # The fit lies in the steps.

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        transform_input: None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.steps = steps
        self.transform_input = transform_input
        self.memory = memory
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step on the output of the one before. `step__name=value` goes to its `fit`."""
        self._fit(X, y, params, lambda last, data, own: last.fit(data, y, **own))
        return self

    @available_if(_last_has("transform", "fit_transform", or_skipped=True))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's output."""
        return self._fit(X, y, params, lambda last, data, own: fit_transform(last, data, y, own))

    @available_if(_last_has("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's `fit_predict`."""
        return self._fit(X, y, params, lambda last, data, own: last.fit_predict(data, y, **own))

    predict = _through_last("predict")
    predict_proba = _through_last("predict_proba")
    predict_log_proba = _through_last("predict_log_proba")
    decision_function = _through_last("decision_function")
    score_samples = _through_last("score_samples")

    @available_if(_last_has("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Transform X, and call the last step's `score`."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._last.score(self._prepare(X), y, **weights)

    @available_if(_last_has("transform", or_skipped=True))
    def transform(self, X: Any) -> Any:
        """Pass X through every step."""
        data = self._prepare(X)
        return data if _is_skipped(self._last) else self._last.transform(data)

    @available_if(lambda self: all(hasattr(step, "inverse_transform") for step in self._active))
    def inverse_transform(self, X: Any) -> Any:
        """Undo every step, from the last to the first."""
        for step in reversed(self._active):
            X = step.inverse_transform(X)
        return X

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names of the last step's outputs."""
        for step in self._active:
            if not hasattr(step, "get_feature_names_out"):
                raise AttributeError(
                    f"{self._name}: {step} has no get_feature_names_out; "
                    "for the last step's inputs, call it on pipeline[:-1]"
                )
            input_features = step.get_feature_names_out(input_features)
        return np.asarray(input_features, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Call `set_output` on every step that transforms."""
        _composition.set_output(self._name, self._active, transform)
        return self

    @property
    def named_steps(self) -> Bunch:
        return Bunch(self.steps)

    @property
    def classes_(self) -> Any:
        return self._last.classes_

    @property
    def n_features_in_(self) -> int:  # type: ignore[override]
        return int(self._first.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:  # type: ignore[override]
        return self._first.feature_names_in_

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: int | str | slice) -> Any:
        if isinstance(key, slice):
            if key.step not in (None, 1):
                raise ValueError(f"{self._name}: a slice must have step 1, but has {key.step}")
            return type(self)(self.steps[key], memory=self.memory, verbose=self.verbose)
        return self.named_steps[key] if isinstance(key, str) else self.steps[key][1]

    def __sklearn_is_fitted__(self) -> bool:
        return all(is_fitted(step) for step in self._active[-1:])

    @property
    def _active(self) -> list[Any]:
        return [step for step in self._named_parts().values() if not _is_skipped(step)]

    @property
    def _first(self) -> Any:
        return next(iter(self._active), None)

    @property
    def _last(self) -> Any:
        try:
            return self.steps[-1][1]
        except (TypeError, LookupError):  # Parameters may be anything until `fit` checks them.
            return None

    @property
    def _estimator_type(self) -> str | None:
        return _sklearn.estimator_type(self._last)

    @property
    def _tags(self) -> Tags:
        each = [_sklearn.read_tags(step) for step in self._active] or [Tags()]
        return each[-1]._replace(
            sparse=all(tags.sparse for tags in each),
            allow_nan=each[0].allow_nan,
            positive_only=each[0].positive_only,
            pairwise=each[0].pairwise,
            requires_fit=any(tags.requires_fit for tags in each),
        )

    def _chosen_output(self) -> None:
        """The steps keep the choice."""

    def _fit(self, X: Any, y: Any, params: dict[str, Any], finish: Callable[..., Any]) -> Any:
        """Fit the transformers, and return `finish(last step, its data, its arguments)`."""
        self._check_steps()
        routed = self._route(params)
        for position, (name, step) in enumerate(self.steps, 1):
            if not _is_skipped(step):
                with self._timing(name):
                    last = position == len(self.steps)
                    X = (
                        finish(step, X, routed[name])
                        if last
                        else fit_transform(step, X, y, routed[name])
                    )
        return X

    def _check_steps(self) -> None:
        check_parameters(self, self._rules)
        self._check_names()
        for name, step in self.steps[:-1]:
            if not (_is_skipped(step) or is_transformer(step)):
                raise TypeError(
                    f"{self._name}: every step but the last needs fit and transform, "
                    f"but {name!r} is {step!r}"
                )
        last = self._last
        if not (_is_skipped(last) or hasattr(last, "fit")) or isinstance(last, type):
            raise TypeError(f"{self._name}: the last step must be an estimator, but is {last!r}")

    def _prepare(self, X: Any) -> Any:
        """X as the last step takes it."""
        for _, step in self.steps[:-1]:
            if not _is_skipped(step):
                X = step.transform(X)
        return X


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: None = None, verbose: bool = False
) -> Pipeline:
    """Make a `Pipeline` whose steps are named after their classes.

    >>> from emery.preprocessing import StandardScaler
    >>> make_pipeline(StandardScaler())
    Pipeline(steps=[('standardscaler', StandardScaler())])
    """
    named = list(zip(name_parts(steps), steps, strict=True))
    return Pipeline(named, transform_input=transform_input, memory=memory, verbose=verbose)
