"""Decision trees, under scikit-learn's names."""

from emery.tree._decision import DecisionTreeClassifier, DecisionTreeRegressor
from emery.tree._export import export_text, plot_tree

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "export_text", "plot_tree"]
