"""Metrics as functions of (estimator, X, y), for which greater is always better."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from emery import metrics

_SCORES = ("decision_function", "predict_proba")

# The name of each scorer's metric, and the further arguments of `make_scorer`.
_NAMED: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        name: (f"{name}_score", {})
        for name in ("accuracy", "balanced_accuracy", "explained_variance", "r2")
    },
    **{
        f"{name}_{average}".removesuffix("_binary"): (f"{name}_score", {"average": average})
        for name in ("precision", "recall", "f1", "jaccard")
        for average in ("binary", "micro", "macro", "weighted", "samples")
    },
    **{
        f"neg_{name}": (name, {"greater_is_better": False})
        for name in """max_error mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_poisson_deviance mean_squared_error mean_squared_log_error
        median_absolute_error root_mean_squared_error root_mean_squared_log_error""".split()
    },
    **{
        name: (metric, {"greater_is_better": False, "response_method": "predict_proba"})
        for name, metric in [("neg_log_loss", "log_loss"), ("neg_brier_score", "brier_score_loss")]
    },
    **{
        name: (f"{name}_score", {"response_method": _SCORES})
        for name in ("roc_auc", "average_precision", "top_k_accuracy")
    },
    **{
        f"roc_auc_{scheme}_{average}".removesuffix("_macro"): (
            "roc_auc_score",
            {"response_method": "predict_proba", "multi_class": scheme, "average": average},
        )
        for scheme in ("ovr", "ovo")
        for average in ("macro", "weighted")
    },
    **{
        name: (name, {})
        for name in """adjusted_mutual_info_score adjusted_rand_score completeness_score
        fowlkes_mallows_score homogeneity_score matthews_corrcoef mutual_info_score
        normalized_mutual_info_score rand_score v_measure_score""".split()
    },
}


class Scorer:
    """What `make_scorer` makes."""

    def __init__(
        self, metric: Callable[..., Any], methods: Sequence[str], sign: int, options: dict[str, Any]
    ) -> None:
        self.metric, self.methods, self.sign, self.options = metric, methods, sign, options

    def __call__(self, estimator: Any, X: Any, y_true: Any, **options: Any) -> Any:
        return self.score({}, estimator, X, y_true, **options)

    def __repr__(self) -> str:
        shown = [getattr(self.metric, "__name__", repr(self.metric))]
        shown += ["greater_is_better=False"] * (self.sign < 0)
        shown += [f"response_method={self.methods!r}"]
        shown += [f"{name}={value!r}" for name, value in self.options.items()]
        return f"make_scorer({', '.join(shown)})"

    def score(self, known: dict[str, Any], estimator: Any, X: Any, y: Any, **options: Any) -> Any:
        """Scores of the same rows share the estimator's outputs through `known`, by method."""
        method = next((name for name in self.methods if hasattr(estimator, name)), None)
        if method is None:
            raise AttributeError(
                f"{type(estimator).__name__} has no {' or '.join(self.methods)} for {self!r}"
            )
        if method not in known:
            known[method] = getattr(estimator, method)(X)
        output = known[method]
        classes = [] if method == "predict" else list(getattr(estimator, "classes_", ()))
        if method == "predict_proba" and isinstance(output, list):  # One array for each label.
            output = np.column_stack([each[:, -1] for each in output])
        elif len(classes) == 2 and np.shape(y)[1:] != (2,):  # Rather than two labels in each row.
            output = self._of_positive_class(output, classes)
        return self.sign * self.metric(y, output, **(self.options | options))

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this, by this name, and so do ours."""
        return "sample_weight" in inspect.signature(self.metric).parameters

    def _of_positive_class(self, output: Any, classes: list[Any]) -> Any:
        declared = inspect.signature(self.metric).parameters.get("pos_label")
        positive = self.options.get("pos_label", declared and declared.default)
        if positive is not None and positive not in classes:
            raise ValueError(f"{self!r}: pos_label must be one of {classes}, not {positive!r}")
        column = 1 if positive is None else classes.index(positive)
        if output.ndim == 2:
            return output[:, column]
        return output if column else -output


def make_scorer(
    score_func: Callable[..., Any],
    *,
    response_method: str | Sequence[str] = "predict",
    greater_is_better: bool = True,
    **kwargs: Any,
) -> Scorer:
    """Turn `score_func(y_true, output, **kwargs)` into `scorer(estimator, X, y_true)`.

    The output comes from the first of `response_method` that the estimator has. Of two classes'
    scores only the positive one's are passed on. A loss is negated.

    >>> make_scorer(emery.metrics.fbeta_score, beta=2)
    make_scorer(fbeta_score, response_method=('predict',), beta=2)
    """
    if not callable(score_func):
        raise TypeError(f"make_scorer: score_func must be callable, but is {score_func!r}")
    methods = (response_method,) if isinstance(response_method, str) else tuple(response_method)
    return Scorer(score_func, methods, 1 if greater_is_better else -1, kwargs)


def get_scorer_names() -> list[str]:
    """The names that `get_scorer` and every `scoring` argument accept.

    >>> "f1_macro" in get_scorer_names()
    True
    """
    return sorted(_NAMED)


def get_scorer(scoring: Any) -> Any:
    """The scorer of this name. A callable or None is returned as it is.

    >>> get_scorer("f1_macro")
    make_scorer(f1_score, response_method=('predict',), average='macro')
    """
    if (name := getattr(scoring, "__name__", "")) and getattr(metrics, name, None) is scoring:
        raise ValueError(
            f"scoring takes (estimator, X, y), unlike a metric; pass make_scorer({name})"
        )
    if scoring is None or callable(scoring):
        return scoring
    if not isinstance(scoring, str) or scoring not in _NAMED:
        raise ValueError(
            f"scoring must be a callable or one of {', '.join(get_scorer_names())}, "
            f"but is {scoring!r}"
        )
    metric, options = _NAMED[scoring]
    return make_scorer(getattr(metrics, metric), **options)
