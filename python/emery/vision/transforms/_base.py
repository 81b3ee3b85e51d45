"""What the built-in transforms share."""

import enum
import inspect
from typing import Any

from emery import _core
from emery._types import dtype
from emery.nn import Module
from emery.vision.transforms._batches import Batch

_REPLACEABLE = ("forward", "get_params")


class Transform(Module):
    """A transform whose `forward` also takes a `Batch`, unless `_takes_batches` denies it."""

    def _takes_batches(self) -> bool:
        # A subclass, hook or method from elsewhere expects a real image.
        is_ours = type(self).__module__.startswith(f"{__package__}.")
        return is_ours and not self._call_hooks and vars(self).keys().isdisjoint(_REPLACEABLE)

    def extra_repr(self) -> str:
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        settings = {name: vars(self)[name] for name in names if name in vars(self)}
        return ", ".join(
            f"{name}={value.value if isinstance(value, enum.Enum) else value}"
            for name, value in settings.items()
        )


def uniform(image: Any, count: int) -> Any:
    """`count` numbers in [0, 1) for an image, or an array (count, N) for a batch."""
    shape = (count, len(image.data)) if isinstance(image, Batch) else (count,)
    return _core.rand(shape, dtype=dtype.float64).numpy()


def plain(parameters: Any) -> Any:
    """One image's parameters as Python numbers. A batch's (count, N) stay an array."""
    return parameters.tolist() if parameters.ndim == 1 else parameters
