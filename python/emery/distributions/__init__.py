"""Probability distributions that can be sampled and differentiated."""

from emery.distributions.bernoulli import Bernoulli
from emery.distributions.categorical import Categorical
from emery.distributions.distribution import Distribution
from emery.distributions.independent import Independent
from emery.distributions.kl import kl_divergence, register_kl
from emery.distributions.multivariate_normal import MultivariateNormal
from emery.distributions.normal import Normal
from emery.distributions.uniform import Uniform

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Independent",
    "MultivariateNormal",
    "Normal",
    "Uniform",
    "kl_divergence",
    "register_kl",
]
