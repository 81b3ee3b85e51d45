"""How tensors print."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method
from emery._types import dtype

if TYPE_CHECKING:
    from collections.abc import Callable

_PROFILES: dict[str, dict[str, Any]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": float("inf"), "edgeitems": 3, "linewidth": 80},
}
_options: dict[str, Any] = {**_PROFILES["default"], "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Sets the decimals shown, the size above which the middle is elided, and the line width."""
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile must be one of {list(_PROFILES)}")
    given = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    _options.update(_PROFILES.get(profile or "", {}), sci_mode=sci_mode)
    _options.update({name: value for name, value in given.items() if value is not None})


def _shown(tensor: Tensor) -> Tensor:
    """The corners that will be printed, with one repeated slice standing for each elided middle."""
    edge = _options["edgeitems"]
    for dim, size in enumerate(tensor.shape):
        if size > 2 * edge:
            kept = [*range(edge), 0, *range(size - edge, size)]
            tensor = tensor.index_select(dim, _core.tensor(kept))
    return tensor


def _number_format(values: Any) -> Callable[[Any], str]:
    """One notation and width for all the values."""
    if values.dtype.kind != "f":
        style = "{}"
    else:
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        whole = bool((sizes % 1 == 0).all())
        scientific = _options["sci_mode"]
        if scientific is None and sizes.size:
            least, most = float(sizes.min()), float(sizes.max())
            scientific = most > 1000 * least or most > 1e8 or least < 1e-4
        decimals = _options["precision"]
        style = f"{{:.{decimals}e}}" if scientific else "{:#.0f}" if whole else f"{{:.{decimals}f}}"
    width = max(len(style.format(value)) for value in values.flat)
    return lambda value: style.format(value).rjust(width)


@method
def __repr__(self: Tensor) -> str:
    elided = self.numel() > _options["threshold"]
    shown = _shown(self.detach()) if elided else self.detach()
    values = (shown.double() if self.is_floating_point() else shown).numpy()
    parts = ["[]" if self.ndim == 1 else f"[], size={tuple(self.shape)}"]
    if values.size:
        parts[0] = np.array2string(
            values,
            max_line_width=_options["linewidth"],
            separator=", ",
            prefix="tensor(",
            formatter={"all": _number_format(values)},
            threshold=0 if elided else values.size,
            edgeitems=_options["edgeitems"],
        )
    implied = (_core.get_default_dtype(), *((dtype.int64, dtype.bool) if values.size else ()))
    if self.dtype not in implied:
        parts.append(f"dtype={self.dtype}")
    if self.requires_grad:
        parts.append(f"grad_fn={self.grad_fn}" if self.grad_fn else "requires_grad=True")
    return f"tensor({', '.join(parts)})"


@method
def __format__(self: Tensor, spec: str) -> str:
    if self.ndim == 0 or (spec and self.numel() == 1):
        return format(self.item(), spec)
    return object.__format__(self, spec)


def _node_repr(self: _core.Node) -> str:
    return f"<backward of {self.name()}>"


_core.Node.__repr__ = _node_repr  # type: ignore[method-assign]
