"""True answers for programs that ask about accelerators, mixed precision and compilers."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import ContextDecorator
from types import ModuleType
from typing import Any

from emery._core import Tensor
from emery._types import CPU, device, require_cpu

__all__ = [
    "accelerator",
    "amp",
    "autocast",
    "backends",
    "compile",
    "compiler",
    "cuda",
    "get_default_device",
    "is_autocast_enabled",
    "jit",
    "mps",
    "set_default_device",
    "set_float32_matmul_precision",
    "use_deterministic_algorithms",
    "version",
]


def _module(name: str, **contents: Any) -> Any:
    """An importable `emery.<name>`."""
    module = sys.modules[f"emery.{name}"] = ModuleType(f"emery.{name}")
    vars(module).update(contents)
    return module


def _answer(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class autocast(ContextDecorator):
    """Changes nothing: ops keep the precision of their inputs."""

    def __init__(
        self,
        device_type: str = "cuda",
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


class GradScaler:
    """Passes everything through, since no op lowers its precision."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def scale(self, outputs: Tensor) -> Tensor:
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def state_dict(self) -> dict[str, Any]:
        return {}

    unscale_ = update = load_state_dict = _answer(None)
    get_scale = _answer(1.0)
    is_enabled = _answer(False)


def compile(model: Any = None, **options: Any) -> Any:
    """Returns its argument: there is nothing to compile."""
    return (lambda function: function) if model is None else model


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Always False, since precision is never lowered."""
    return False


def get_default_device() -> device:
    """Always the CPU."""
    return CPU


def set_default_device(device: Any) -> None:
    """Accepts the CPU, and refuses any other device."""
    require_cpu(device)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Changes nothing: every op is deterministic."""


def set_float32_matmul_precision(precision: str) -> None:
    """Changes nothing: products always use full precision."""


_ABSENT = {
    "is_available": _answer(False),
    **dict.fromkeys(["device_count", "memory_allocated", "max_memory_allocated"], _answer(0)),
    **dict.fromkeys(
        ["manual_seed", "manual_seed_all", "empty_cache", "synchronize"], _answer(None)
    ),
}
_PRECISION = {"autocast": autocast, "GradScaler": GradScaler}

amp = _module("amp", **_PRECISION)
accelerator = _module("accelerator", **_ABSENT, current_accelerator=_answer(None))
mps = _module("mps", **_ABSENT)
cuda = _module(
    "cuda", **_ABSENT, is_bf16_supported=_answer(False), amp=_module("cuda.amp", **_PRECISION)
)
backends = _module(
    "backends",
    cudnn=_module(
        "backends.cudnn",
        is_available=_answer(False),
        version=_answer(None),
        enabled=False,
        benchmark=False,
        deterministic=True,
        allow_tf32=False,
    ),
    cuda=_module(
        "backends.cuda",
        is_built=_answer(False),
        matmul=_module("backends.cuda.matmul", allow_tf32=False),
    ),
    mps=_module("backends.mps", is_available=_answer(False), is_built=_answer(False)),
)
version = _module("version", cuda=None, hip=None)
compiler = _module("compiler", compile=compile, disable=compile, is_compiling=_answer(False))
jit = _module(
    "jit",
    **dict.fromkeys(["script", "export", "ignore", "unused"], compile),
    is_scripting=_answer(False),
    is_tracing=_answer(False),
)
