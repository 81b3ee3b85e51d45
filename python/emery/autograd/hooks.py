"""Functions that see, and may replace, a tensor's gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method
from emery.utils.hooks import RemovableHandle


class _Hooks(dict[int, Callable[[Tensor], Tensor | None]]):
    def __call__(self, grad: Tensor) -> Tensor:
        for hook in list(self.values()):
            replacement = hook(grad)
            grad = grad if replacement is None else replacement
        return grad


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> RemovableHandle:
    """Calls `hook(grad)` whenever this tensor's gradient is computed; a result replaces it.

    >>> x = emery.ones(2, requires_grad=True)
    >>> handle = x.register_hook(lambda grad: grad * 3)
    >>> x.sum().backward()
    >>> x.grad
    tensor([3., 3.])
    """
    hooks = _core.ensure_hook(self, _Hooks)
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle
