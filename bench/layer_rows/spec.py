"""What a row is made of."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

DTYPES = ("float32", "float64")
SMALL, LARGE = SIZES = ("small", "large")
# A small case has this many times fewer items in its batch than the large one.
SHRINKAGE = 16

Call = Callable[[], Any]
# For each case, the ways to run it. The fastest counts, and the first gives the result.
Calls = dict[str, Sequence[Call]]


@cache
def _noise() -> Any:
    return np.random.default_rng(0).standard_normal(1_000_003, np.float32)


class Kit:
    """A library, and the source of tensors that are the same in every library."""

    def __init__(self, library: str, dtype: str, size: str) -> None:
        self.lib: Any = import_module(library)
        self.nn = self.lib.nn
        self.is_peer = library != "emery"
        self.dtype = getattr(self.lib, dtype)
        self._size = size
        self._rng = np.random.default_rng(0)

    def batch(self, large: int) -> int:
        return large if self._size == LARGE else -(-large // SHRINKAGE)

    def normal(self, *shape: int) -> Any:
        values = np.resize(_noise()[self._rng.integers(1000) :], prod(shape))
        return self.lib.tensor(values.reshape(shape), dtype=self.dtype)

    def integers(self, below: int, *shape: int) -> Any:
        return self.lib.tensor(self._rng.integers(below, size=shape))

    def prepare(self, module: Any) -> Any:
        """`module` in the kit's dtype, with weights that keep activations near 1."""
        for parameter in module.to(self.dtype).parameters():
            parameter.data = self.normal(*parameter.shape) / prod(parameter.shape[1:]) ** 0.5
        return module


Input = Callable[[Kit], Any]


def real(batch: int, *shape: int) -> Input:
    """A batch that needs its gradient."""
    return lambda kit: kit.normal(kit.batch(batch), *shape).requires_grad_()


def data(batch: int, *shape: int) -> Input:
    """A batch that needs none, such as a network's input or a target."""
    return lambda kit: kit.normal(kit.batch(batch), *shape)


def classes(count: int, batch: int, *shape: int) -> Input:
    return lambda kit: kit.integers(count, kit.batch(batch), *shape)


def then(source: Input, change: Callable[[Any], Any]) -> Input:
    def make(kit: Kit) -> Any:
        tensor = source(kit)
        return change(tensor.detach()).requires_grad_(tensor.requires_grad)

    return make


@dataclass(frozen=True)
class Row:
    """`prepare` gives the calls to time. If they draw random numbers, their results are compared
    only in magnitude."""

    family: str
    name: str
    prepare: Callable[[Kit], Calls]
    is_random: bool = False


def action(family: str, name: str, prepare: Callable[[Kit], Call], is_random: bool = False) -> Row:
    """A row of one case, with one way to run it."""
    return Row(family, name, lambda kit: {"": [prepare(kit)]}, is_random)


@dataclass(frozen=True)
class Layer:
    """A class of `nn` with its arguments. Calling it with inputs gives a row of two cases: "eval"
    under `no_grad`, and "training", which is the forward and the backward pass."""

    family: str
    kind: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    def __call__(
        self,
        *inputs: Input,
        run: Callable[..., Any] = lambda kit, layer, *tensors: layer(*tensors),
        note: str = "",
    ) -> Row:
        def prepare(kit: Kit) -> Calls:
            layer = kit.prepare(getattr(kit.nn, self.kind)(*self.args, **self.kwargs))
            forms = [(layer, [make(kit) for make in inputs])]
            if kit.is_peer and forms[0][1][0].ndim == 4:
                forms.append(_channels_last(kit, *forms[0]))
            passes = [_passes(kit, run, *form) for form in forms]
            return dict(zip(("eval", "training"), zip(*passes, strict=True), strict=True))

        settings = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        name = f"{self.kind}({', '.join(settings)}) {note}".strip()
        return Row(self.family, name, prepare, "Dropout" in self.kind)


def layers(family: str) -> Callable[..., Layer]:
    return lambda kind, *args, **kwargs: Layer(family, kind, args, kwargs)


def _channels_last(kit: Kit, layer: Any, tensors: list[Any]) -> tuple[Any, list[Any]]:
    layout = kit.lib.channels_last
    images, *others = tensors
    images = images.detach().to(memory_format=layout).requires_grad_(images.requires_grad)
    return deepcopy(layer).to(memory_format=layout), [images, *others]


def _passes(kit: Kit, run: Callable[..., Any], layer: Any, tensors: list[Any]) -> tuple[Call, Call]:
    lib, frozen = kit.lib, deepcopy(layer).eval()
    leaves = [each for each in (*tensors, *layer.parameters()) if each.requires_grad]

    def infer() -> Any:
        with lib.no_grad():
            return run(kit, frozen, *tensors)

    # Any dense tensor in the output's layout serves as its gradient.
    upstream = infer().cos()

    def train() -> Any:
        output = run(kit, layer, *tensors)
        return output, *lib.autograd.grad(output, leaves, upstream)

    return infer, train


def sample(result: Any) -> list[Any]:
    """Stands in for a result too large to send back: a thousand elements of each of its tensors."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [array for part in result for array in sample(part)]
    array = np.asarray(result.detach().numpy() if hasattr(result, "detach") else result)
    return [array.flat[np.linspace(0, array.size - 1, 1000).astype(int)].astype(float)]
