"""Reducing the number of dimensions, under scikit-learn's names."""

from emery.decomposition._kernel_pca import KernelPCA
from emery.decomposition._pca import PCA
from emery.decomposition._truncated_svd import TruncatedSVD

__all__ = ["PCA", "KernelPCA", "TruncatedSVD"]
