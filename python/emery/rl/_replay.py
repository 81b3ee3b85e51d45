"""DQN's memory of its latest transitions."""

from __future__ import annotations

import math

import numpy as np

from emery._memory import check_fits
from emery.rl._environments import Step
from emery.rl._spaces import Array, Observations


class ReplayBuffer:
    """A ring of transitions, whose memory is taken only as it fills."""

    def __init__(self, who: str, capacity: int, encoder: Observations) -> None:
        observation_bytes = math.prod(encoder.shape) * np.dtype(encoder.dtype).itemsize
        check_fits(who, f"buffer_size={capacity}", capacity * (2 * observation_bytes + 16))
        self._observations = np.empty((capacity, *encoder.shape), encoder.dtype)
        self._outcomes = np.empty_like(self._observations)
        self._actions = np.empty((capacity, 1), np.int64)
        self._rewards = np.empty((capacity, 1), np.float32)
        self._goes_on = np.empty_like(self._rewards)
        self._capacity, self._added = capacity, 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, step: Step, actions: Array) -> None:
        for copy, is_real in enumerate(step.is_real):
            if is_real:
                row = self._added % self._capacity
                self._observations[row] = step.observations[copy]
                self._outcomes[row] = step.outcomes[copy]
                self._actions[row, 0] = actions[copy]
                self._rewards[row, 0] = step.rewards[copy]
                self._goes_on[row, 0] = not step.terminated[copy]
                self._added += 1

    def sample(self, count: int, random: np.random.Generator) -> list[Array]:
        """Observations and next observations; then columns of actions, rewards and `goes_on`.

        That is 0 where the episode terminated. It is 1 at a time limit, where there was a future.
        """
        rows = random.integers(len(self), size=count)
        fields = self._observations, self._outcomes, self._actions, self._rewards, self._goes_on
        return [field.take(rows, 0) for field in fields]
