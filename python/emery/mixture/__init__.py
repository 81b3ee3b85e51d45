"""Mixture models, under scikit-learn's names."""

from emery.mixture._gaussian import GaussianMixture

__all__ = ["GaussianMixture"]
