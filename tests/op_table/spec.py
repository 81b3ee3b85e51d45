"""How a row describes an op and its inputs.

A shape is a string with a letter or digit for each axis, such as "mn" or "m1". The letters get
their values from one of SIZES, so the same row runs empty, small, odd and large.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

SIZES = {
    # m, n, k: matrices. b, c, o, h, w: batch, channels, output channels, height and width.
    "small": {"m": 3, "n": 5, "k": 4, "b": 2, "c": 4, "o": 6, "h": 6, "w": 7},
    "empty": {"m": 0, "n": 5, "k": 4, "b": 0, "c": 4, "o": 6, "h": 6, "w": 7},
    # Past the vector width, with a ragged tail.
    "odd": {"m": 37, "n": 67, "k": 19, "b": 3, "c": 12, "o": 18, "h": 11, "w": 19},
    # Past the point where threads start.
    "threaded": {"m": 301, "n": 523, "k": 70, "b": 6, "c": 20, "o": 12, "h": 37, "w": 41},
}

REALS = ("float32", "float64")
NUMBERS = (*REALS, "int64", "int32", "uint8")
SIGNED = (*REALS, "int64", "int32")
INTEGERS = ("int64", "int32", "uint8")
ANY = (*NUMBERS, "bool")


@dataclass(frozen=True)
class Input:
    axes: str
    draw: Callable  # (rng, shape, sizes) -> array
    typed: bool = True  # Takes the dtype under test.
    differentiable: bool = True

    def make(self, rng, sizes, dtype):
        shape = tuple(int(axis) if axis.isdigit() else sizes[axis] for axis in self.axes)
        values = np.asarray(self.draw(rng, shape, sizes))
        if not self.typed:
            return values
        if dtype in REALS:
            return values.astype(dtype)
        if dtype == "bool":
            return np.asarray(values > 0.5)
        whole = np.sign(values) * np.ceil(np.abs(values) * 3)
        return np.asarray(np.abs(whole) if dtype == "uint8" else whole).astype(dtype)


def real(axes, differentiable=True):
    return Input(axes, lambda rng, shape, _: rng.standard_normal(shape), True, differentiable)


def between(axes, low, high, differentiable=True):
    return Input(axes, lambda rng, shape, _: rng.uniform(low, high, shape), True, differentiable)


def positive(axes, differentiable=True):
    return between(axes, 0.5, 2.5, differentiable)


def mask(axes):
    return Input(axes, lambda rng, shape, _: rng.random(shape) < 0.4, False, False)


def index(axes, below):
    """Integers below the size of the axis `below`, with repeats."""
    return Input(
        axes, lambda rng, shape, sizes: rng.integers(0, max(sizes[below], 1), shape), False, False
    )


def permutation(axes):
    """A permutation along the last axis."""
    return Input(axes, lambda rng, shape, _: rng.random(shape).argsort(-1), False, False)


def resolve(lib, name):
    """The function `name` of emery or torch; a bare name that is only a method is that method."""
    if "." not in name and not inspect.isroutine(getattr(lib, name, None)):
        return getattr(lib.Tensor, name)
    return functools.reduce(getattr, name.split("."), lib)


class Op:
    """A row: `name` applied to the inputs, in emery or in torch.

    Arguments that are not `Input`s are passed as they are. `call(lib, *tensors)` replaces the plain
    call. `errors` holds calls of the same form that must fail. `tolerance` multiplies the usual one
    where the op is ill-conditioned. An op with `order=1` may refuse a second derivative, and one
    with `order=0` has no gradient to check. `empty=False` is for calls that need a first row.
    """

    def __init__(
        self,
        name,
        *args,
        call=None,
        label="",
        dtypes=REALS,
        errors=(),
        tolerance=1,
        order=2,
        empty=True,
        **kwargs,
    ):
        self.name, self.args, self.kwargs, self.call = name, args, kwargs, call
        self.inputs = [arg for arg in args if isinstance(arg, Input)]
        self.dtypes, self.errors, self.tolerance = dtypes, errors, tolerance
        self.order, self.empty = order, empty
        shown = [(arg.axes or "scalar") if isinstance(arg, Input) else repr(arg) for arg in args]
        shown += [f"{key}={value!r}" for key, value in kwargs.items()] + [label] * bool(label)
        self.id = f"{name}({','.join(shown)})".replace(" ", "")

    def arrays(self, sizes, dtype, seed=0):
        rng = np.random.default_rng(seed)
        return [spec.make(rng, sizes, dtype) for spec in self.inputs]

    def bind(self, lib, tensors, function=None):
        """The call, ready to be made."""
        if self.call:
            return functools.partial(self.call, lib, *tensors)
        remaining = iter(tensors)
        args = [next(remaining) if isinstance(arg, Input) else arg for arg in self.args]
        return functools.partial(function or resolve(lib, self.name), *args, **self.kwargs)

    def run(self, lib, tensors, function=None):
        """The results, always as a list."""
        result = self.bind(lib, tensors, function)()
        return list(result) if isinstance(result, tuple | list) else [result]
