"""Applying different transformers to different columns, under scikit-learn's names."""

from emery.compose._column_transformer import ColumnTransformer, make_column_transformer
from emery.compose._selection import make_column_selector

__all__ = ["ColumnTransformer", "make_column_selector", "make_column_transformer"]
