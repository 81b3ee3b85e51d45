"""Wrappers that spread a model over accelerators, of which Emery has none."""

from __future__ import annotations

from typing import Any

from emery.nn.modules.module import Module

__all__ = ["DataParallel", "DistributedDataParallel"]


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
    """Can be imported and named in `isinstance`, but not made."""

    def __init__(self, module: Module, *args: Any, **options: Any) -> None:
        raise RuntimeError("DistributedDataParallel: Emery trains in one process, on all its cores")
