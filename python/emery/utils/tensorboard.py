"""Logging for TensorBoard, through tensorboardX."""

from typing import Any

from emery._core import Tensor
from emery._lazy import import_optional

__all__ = ["SummaryWriter"]

_Writer = import_optional("tensorboardX", "emery.utils.tensorboard").SummaryWriter


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.detach().numpy() if isinstance(value, Tensor) else value


class SummaryWriter(_Writer):  # type: ignore[misc, valid-type]
    """tensorboardX's writer, whose `add_` methods also take Emery's tensors."""

    def __getattribute__(self, name: str) -> Any:
        attribute = super().__getattribute__(name)
        if not name.startswith("add_"):
            return attribute
        return lambda *args, **kwargs: attribute(*map(_plain, args), **_plain(kwargs))

    def add_graph(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("add_graph: Emery cannot trace a model into a graph")
