"""Clustering, under scikit-learn's names."""

from emery.cluster._agglomerative import AgglomerativeClustering
from emery.cluster._dbscan import DBSCAN
from emery.cluster._kmeans import KMeans
from emery.cluster._minibatch import MiniBatchKMeans
from emery.cluster._seeding import kmeans_plusplus

__all__ = ["DBSCAN", "AgglomerativeClustering", "KMeans", "MiniBatchKMeans", "kmeans_plusplus"]
