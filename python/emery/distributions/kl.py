"""The Kullback-Leibler divergence between two distributions of known types."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from emery import _core
from emery._core import Tensor
from emery.distributions.bernoulli import Bernoulli
from emery.distributions.categorical import Categorical
from emery.distributions.distribution import Distribution
from emery.distributions.independent import Independent
from emery.distributions.normal import Normal

Rule = TypeVar("Rule", bound=Callable[[Any, Any], Tensor])
_RULES: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """Decorates the function that `kl_divergence` should use for these types."""

    def register(rule: Rule) -> Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The expectation under p of log p - log q, for each member of the batch.

    >>> from emery.distributions import Normal
    >>> kl_divergence(Normal(1, 1), Normal(0, 1))
    tensor(0.5000)
    """
    for types in itertools.product(type(p).__mro__, type(q).__mro__):
        if types in _RULES:
            return _RULES[types](p, q)
    raise NotImplementedError(
        f"kl_divergence: no rule for {type(p).__name__} and {type(q).__name__}"
    )


def _terms(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p log(p / q), which is 0 where p is, and otherwise infinite where q is 0."""
    return _core.where((q == 0) & (p != 0), math.inf, p * _core.where(p == 0, 0, log_ratio))


@register_kl(Normal, Normal)
def _between_normals(p: Normal, q: Normal) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio.square() + shift.square() - 1) / 2 - ratio.log()


@register_kl(Categorical, Categorical)
def _between_categoricals(p: Categorical, q: Categorical) -> Tensor:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _between_bernoullis(p: Bernoulli, q: Bernoulli) -> Tensor:
    heads = _terms(p.probs, q.probs, _core.logsigmoid(p.logits) - _core.logsigmoid(q.logits))
    tails = _terms(
        1 - p.probs, 1 - q.probs, _core.logsigmoid(-p.logits) - _core.logsigmoid(-q.logits)
    )
    return heads + tails


@register_kl(Independent, Independent)
def _between_independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: the events have different numbers of dimensions")
    return p.sum_event(kl_divergence(p.base_dist, q.base_dist))
