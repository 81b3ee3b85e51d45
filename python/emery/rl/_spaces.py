"""Turns the members of Gymnasium's spaces into arrays, and spaces into data that can be saved."""

from __future__ import annotations

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from emery._lazy import import_optional

gymnasium = import_optional("gymnasium", "emery.rl")
spaces = gymnasium.spaces

Array: TypeAlias = NDArray[Any]
Space: TypeAlias = Any


class NotInSpaceError(ValueError):
    """An observation has the wrong parts, or a choice that its space lacks."""


class Observations:
    """Gives batches of observations as networks take them, in arrays that nothing else holds.

    A Box keeps its shape, and is float32 unless it holds images, whose bytes take less room in a
    buffer. Anything else is flattened, with each choice one-hot.
    """

    def __init__(self, who: str, space: Space) -> None:
        if describe(space) is None:
            raise ValueError(
                f"{who}: observations must be Box, Discrete, MultiDiscrete or MultiBinary, or a "
                f"Tuple or Dict of these, but are {space}"
            )
        self._who, self.space = who, space
        self._is_box = isinstance(space, spaces.Box)
        self.are_images = self._is_box and space.dtype == np.uint8 and len(space.shape) == 3
        self.shape: tuple[int, ...] = space.shape if self._is_box else (spaces.flatdim(space),)
        self.dtype: Any = np.uint8 if self.are_images else np.float32

    def one(self, observation: Any) -> Array:
        """A batch of one."""
        if not self._is_box:
            observation = spaces.flatten(self.space, self._checked(observation))
        return np.array([observation], self.dtype, order="C")

    def many(self, batch: Any) -> Array:
        """From a batch as a vector environment lays it out."""
        if self._is_box:
            return np.array(batch, self.dtype, order="C")
        return np.concatenate([self.one(each) for each in _unbatch(self.space, batch)])

    def is_batch(self, observation: Any) -> bool:
        space, part = self.space, observation
        while isinstance(space, spaces.Tuple | spaces.Dict):
            key = _keys(space)[0]
            space, part = space[key], part[key]
        return np.ndim(part) > len(space.shape)

    def _checked(self, observation: Any) -> Any:
        """A negative choice would otherwise count from the end."""
        try:
            if _holds_choices(self.space, observation):
                return observation
        except (LookupError, TypeError):
            pass
        raise NotInSpaceError(
            f"{self._who}: the observation {observation!r} is not in {self.space}"
        )


class States(Observations):
    """Numbers each combination of discrete observations, for a table."""

    def __init__(self, who: str, space: Space) -> None:
        parts = list(space) if isinstance(space, spaces.Tuple | spaces.MultiDiscrete) else [space]
        if not all(isinstance(part, spaces.Discrete) for part in parts):
            raise ValueError(
                f"{who}: a table needs observations that are Discrete, MultiDiscrete or a Tuple "
                f"of Discrete, but they are {space}; use DQN or PPO"
            )
        super().__init__(who, space)
        self.shape, self.dtype = (), np.int64
        self._parts = [(int(part.start), int(part.n)) for part in parts]
        self._is_discrete = isinstance(space, spaces.Discrete)
        self.count = math.prod(size for _, size in self._parts)

    def one(self, observation: Any) -> Array:
        if type(observation) is int and self._is_discrete:  # The usual case, at half the cost.
            start, size = self._parts[0]
            if 0 <= observation - start < size:
                return np.array([observation - start], self.dtype)
        state = 0
        values = np.ravel(self._checked(observation)).tolist()
        for value, (start, size) in zip(values, self._parts, strict=True):
            state = state * size + value - start
        return np.array([state], self.dtype)


def describe(space: Space) -> list[Any] | None:
    """The space's kind and its constructor's arguments, or None unless its size is fixed."""
    if isinstance(space, spaces.Box):
        return ["Box", {"low": space.low, "high": space.high, "dtype": space.dtype}]
    if isinstance(space, spaces.Discrete):
        # Early versions of Gymnasium 1 take no dtype here.
        dtype = {} if space.dtype == np.int64 else {"dtype": space.dtype}
        return ["Discrete", {"n": int(space.n), "start": int(space.start), **dtype}]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", {"nvec": space.nvec, "start": space.start, "dtype": space.dtype}]
    if isinstance(space, spaces.MultiBinary):
        return ["MultiBinary", {"n": space.shape}]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = [(key, describe(space[key])) for key in _keys(space)]
        if parts and all(part is not None for _, part in parts):
            return ["Dict" if isinstance(space, spaces.Dict) else "Tuple", parts]
    return None


def rebuild(description: list[Any]) -> Space:
    kind, content = description
    if kind == "Dict":
        return spaces.Dict([(key, rebuild(part)) for key, part in content])
    if kind == "Tuple":
        return spaces.Tuple([rebuild(part) for _, part in content])
    if kind not in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        raise ValueError(f"it names the space {kind!r}")
    if "shape" in content:  # A Box would allocate it.
        raise ValueError("a space's shape must come from its bounds")
    return getattr(spaces, kind)(**content)


def are_alike(first: Space, second: Space) -> bool:
    """Whether the spaces are equal, and list their parts in one order, as flattening needs."""
    if isinstance(first, spaces.Tuple | spaces.Dict):
        same_keys = type(first) is type(second) and _keys(first) == _keys(second)
        return same_keys and all(are_alike(first[key], second[key]) for key in _keys(first))
    if isinstance(first, spaces.MultiBinary):
        return isinstance(second, spaces.MultiBinary) and bool(first.shape == second.shape)
    return bool(first == second)


def _keys(space: Space) -> list[Any]:
    return list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))


def _holds_choices(space: Space, value: Any) -> bool:
    """Like `space.contains`, but integers may have any width, and a Box's bounds are advice."""
    if isinstance(space, spaces.Discrete):
        return 0 <= operator.index(value) - int(space.start) < int(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        choices = np.asarray(value)
        if choices.dtype.kind not in "biu" or choices.shape != space.shape:
            return False
        return bool(((space.start <= choices) & (choices <= space.start + (space.nvec - 1))).all())
    if isinstance(space, spaces.Tuple | spaces.Dict):
        if isinstance(space, spaces.Tuple) and len(value) != len(space):
            return False
        return all(_holds_choices(space[key], value[key]) for key in _keys(space))
    return isinstance(space, spaces.Box) or bool(space.contains(value))


def _unbatch(space: Space, batch: Any) -> list[Any]:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return list(batch)
    keys = _keys(space)
    rows = zip(*(_unbatch(space[key], batch[key]) for key in keys), strict=True)
    if isinstance(space, spaces.Tuple):
        return list(rows)
    return [dict(zip(keys, row, strict=True)) for row in rows]
