"""Comparing tensors in tests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from emery._tensor.conversion import as_tensor

__all__ = ["assert_close"]

_RELATIVE = {"float16": 1e-3, "bfloat16": 1.6e-2, "float32": 1.3e-6, "float64": 1e-7}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
    check_device: bool = True,
    msg: str | None = None,
) -> None:
    """Raises AssertionError unless |actual - expected| <= atol + rtol |expected| everywhere.

    Takes tensors, arrays, numbers, and lists or dicts of them. The defaults depend on the dtype.

    >>> assert_close(emery.ones(2) / 3 * 3, emery.ones(2))
    """

    def require(holds: object, problem: str) -> None:
        if not holds:
            raise AssertionError(msg or f"assert_close: {problem}")

    def compare(a: Any, b: Any) -> None:
        if isinstance(b, Mapping):
            require(a.keys() == b.keys(), f"the keys {list(a)} and {list(b)} differ")
            a, b = [a[key] for key in b], list(b.values())
        if isinstance(b, tuple | list):
            require(len(a) == len(b), f"the lengths {len(a)} and {len(b)} differ")
            for pair in zip(a, b, strict=True):
                compare(*pair)
            return
        a, b = (as_tensor(x, float if isinstance(x, float) else None) for x in (a, b))  # type: ignore[arg-type]
        require(a.shape == b.shape, f"the shapes {tuple(a.shape)} and {tuple(b.shape)} differ")
        require(a.dtype is b.dtype or not check_dtype, f"the dtypes {a.dtype} and {b.dtype} differ")
        usual = max(_RELATIVE.get(x.dtype.name, 0) for x in (a, b))
        relative = usual if rtol is None else rtol
        absolute = (1e-5 if usual > 1e-7 else usual) if atol is None else atol
        close = a.double().isclose(b.double(), relative, absolute, equal_nan)
        wrong = ~close if relative or absolute or equal_nan else a != b
        if wrong.any():
            worst = (a.double() - b.double())[wrong].abs().amax().item()
            require(False, f"{int(wrong.sum())} of {a.numel()} elements differ, by up to {worst:g}")

    compare(actual, expected)
