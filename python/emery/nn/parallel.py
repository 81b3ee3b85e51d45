"""Wrappers that spread a model's work."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Iterator
from typing import Any

from emery import _core
from emery._core import Tensor
from emery.nn.modules.module import Module

__all__ = ["DataParallel", "DistributedDataParallel"]

_DDP = "DistributedDataParallel"


class DataParallel(Module):
    """Calls `module`, as PyTorch's does without a GPU. Saved keys start with "module."."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)


class DistributedDataParallel(Module):
    """Keeps the ranks' copies of `module` alike, by averaging the gradients as `backward` ends.

    Every rank starts from the weights of rank 0, and with `broadcast_buffers` takes its buffers
    before each forward pass. Gradients become views of one flat tensor for each dtype, so the next
    step overwrites them. Parameters may be unused on any rank, and PyTorch's options for tuning
    have nothing to act on. Saved keys start with "module.".

    >>> emery.distributed.init_process_group()
    >>> model = emery.nn.parallel.DistributedDataParallel(emery.nn.Linear(2, 1))
    >>> model(emery.ones(3, 2)).sum().backward()
    >>> model.module.weight.grad
    tensor([[3., 3.]])
    >>> emery.distributed.destroy_process_group()
    """

    def __init__(
        self,
        module: Module,
        device_ids: Any = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"{_DDP}: needs an nn.Module, but got {type(module).__name__}")
        if not any(weight.requires_grad for weight in module.parameters()):
            raise RuntimeError(f"{_DDP}: the module has no parameter that requires a gradient")
        self.module = module
        self.broadcast_buffers = broadcast_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._is_unwrapped = False
        self._reducer: _Reducer | None = _Reducer(module, process_group)
        if init_sync:
            self._reducer.copy_weights(broadcast_buffers)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        reducer = self._reducer = self._reducer or _Reducer(self.module)
        if self._is_unwrapped:
            reducer.is_armed = False
            return self.module(*inputs, **kwargs)
        if self.broadcast_buffers and self.require_forward_param_sync:
            reducer.copy_buffers()
        is_tracked = _core.is_grad_enabled()
        if is_tracked:
            reducer.arm(self.require_backward_grad_sync)
        self.require_forward_param_sync = is_tracked and self.require_backward_grad_sync
        return self.module(*inputs, **kwargs)

    def no_sync(self) -> contextlib.AbstractContextManager[None]:
        """Gradients of forward passes in this block add up locally, until one outside it."""
        return self._setting("require_backward_grad_sync", False)

    def _unwrapped(self) -> contextlib.AbstractContextManager[None]:
        """In this block the ranks exchange nothing."""
        return self._setting("_is_unwrapped", True)

    @contextlib.contextmanager
    def _setting(self, name: str, value: bool) -> Iterator[None]:
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reducer": None}


class _Reducer:
    """Watches a module's weights, and averages their gradients after a backward pass."""

    def __init__(self, module: Module, group: Any = None) -> None:
        from emery.distributed import _group, _replicas

        self._world, self._module = _group.resolve(_DDP, group), module
        self._copy = functools.partial(_replicas.copy_from_first, self._world)
        self._unwatched = list(module.parameters())
        self._has_buffers = any(True for _ in module.buffers())
        buckets = _replicas.GradientBuckets(self._unwatched)
        self._average = functools.partial(buckets.average, self._world, self._world.size())
        self.is_armed = False

    def copy_weights(self, with_buffers: bool) -> None:
        tensors: dict[str, Tensor] = dict(self._module.named_parameters())
        tensors |= dict(self._module.named_buffers()) if with_buffers else {}
        layout = {name: f"{tensor.dtype} {tuple(tensor.shape)}" for name, tensor in tensors.items()}
        self._world.check_same(_DDP, layout)
        self._copy(f"{_DDP}'s first weights", tensors.values())

    def copy_buffers(self) -> None:
        if self._has_buffers and self._world.size() > 1:
            self._copy(f"{_DDP}'s forward pass, which shares buffers", self._module.buffers())

    def arm(self, is_armed: bool) -> None:
        self.is_armed = is_armed and self._world.size() > 1
        if not any(weight.requires_grad for weight in self._unwatched):
            return
        # Held weakly, so that a module which outlives its wrapper is on its own again.
        reducer = weakref.ref(self)

        def notice(grad: Tensor) -> None:
            if (alive := reducer()) and alive.is_armed:
                _core.after_backward(alive._average)

        for weight in self._unwatched:
            if weight.requires_grad:
                weight.register_hook(notice)
        self._unwatched = [weight for weight in self._unwatched if not weight.requires_grad]
