"""Weights that are computed from other parameters before every call of their module."""

from __future__ import annotations

from typing import Any, TypeVar

from emery import _core
from emery._core import Tensor
from emery.autograd.grad_mode import no_grad
from emery.nn.functional import normalize
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

M = TypeVar("M", bound=Module)


class _SpectralNorm:
    def __init__(self, name: str, iterations: int, eps: float, dim: int) -> None:
        self.name, self.iterations, self.eps, self.dim = name, iterations, eps, dim

    def matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.size(self.dim), -1)

    def __call__(self, module: Module, args: Any) -> None:
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = self.matrix(weight)
        with no_grad():
            for _ in range(self.iterations * module.training):
                v.copy_(normalize(u @ matrix, dim=0, eps=self.eps))
                u.copy_(normalize(matrix @ v, dim=0, eps=self.eps))
        # Copies, since a second call may come before the backward pass of this one.
        setattr(module, self.name, weight / (u.clone() @ matrix @ v.clone()))


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divides a weight by its largest singular value, which is refined at each training call.

    >>> list(spectral_norm(emery.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_orig', 'weight_u', 'weight_v']
    """
    if n_power_iterations < 1:
        raise ValueError(f"spectral_norm: needs at least 1 iteration, not {n_power_iterations}")
    if dim is None:
        dim = int(any(kind.__name__.startswith("ConvTranspose") for kind in type(module).__mro__))
    hook, weight = _SpectralNorm(name, n_power_iterations, eps, dim), module.get_parameter(name)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    for part, size in zip("uv", hook.matrix(weight).shape, strict=True):
        start = _core.randn(size, dtype=weight.dtype)
        module.register_buffer(f"{name}_{part}", normalize(start, dim=0, eps=eps))
    # Initialisers that are applied afterwards reach the parameter through this.
    setattr(module, name, weight.data)
    module.register_forward_pre_hook(hook)
    return module


class _WeightNorm:
    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    def lengths(self, weight: Tensor) -> Tensor:
        if self.dim is None or self.dim == -1:  # PyTorch reads -1 as None.
            return weight.norm()
        others = [d for d in range(weight.ndim) if d != self.dim % weight.ndim]
        return weight.norm(2, others, True) if others else weight.abs()

    def __call__(self, module: Module, args: Any) -> None:
        length, direction = (getattr(module, f"{self.name}_{part}") for part in "gv")
        setattr(module, self.name, direction * (length / self.lengths(direction)))


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learns the length and the direction of each slice along `dim` separately.

    >>> list(weight_norm(emery.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_g', 'weight_v']
    """
    hook, weight = _WeightNorm(name, dim), module.get_parameter(name).detach()
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(hook.lengths(weight)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module
