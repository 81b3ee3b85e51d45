"""Second names for ops, most of them NumPy's."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor
from emery._ops import pointwise

absolute, negative = _core.abs, _core.neg
multiply, divide, subtract = _core.mul, _core.div, _core.sub
greater, greater_equal, not_equal = _core.gt, _core.ge, _core.ne
less, less_equal = _core.lt, _core.le
arcsin, arccos, arctan = _core.asin, _core.acos, pointwise.atan
arctan2, arctanh = _core.atan2, _core.atanh
argwhere, swapdims = pointwise.nonzero, _core.transpose

__all__ = [
    "absolute",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "arctanh",
    "argwhere",
    "divide",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "multiply",
    "negative",
    "not_equal",
    "subtract",
    "swapdims",
]

for _name in __all__:
    setattr(Tensor, _name, globals()[_name])
