"""Clustering, under scikit-learn's names."""

from emery.cluster._kmeans import KMeans

__all__ = ["KMeans"]
