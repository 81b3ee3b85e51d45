"""Probability distributions that can be sampled and differentiated."""

from emery.distributions.bernoulli import Bernoulli
from emery.distributions.categorical import Categorical
from emery.distributions.distribution import Distribution
from emery.distributions.independent import Independent
from emery.distributions.kl import kl_divergence, register_kl
from emery.distributions.normal import Normal

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Independent",
    "Normal",
    "kl_divergence",
    "register_kl",
]
