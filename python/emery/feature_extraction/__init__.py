"""Features from raw data, under scikit-learn's names."""

from emery.feature_extraction import text

__all__ = ["text"]
