"""Small environments whose right values are known."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Shows how many steps it has taken, pays 1 for each, and ends after `length` of them."""

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=2, truncates=False):
        self.length, self.truncates = length, truncates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.zeros(1, np.float32)  # Each step reuses it, as real environments may.
        return self.shown, {}

    def step(self, action):
        self.shown += 1
        ends = bool(self.shown[0] == self.length)
        return self.shown, 1.0, ends and not self.truncates, ends and self.truncates, {}


class Anything(gymnasium.Env):
    """Shows random members of one space, and insists on actions from another."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), 1.0, self.np_random.random() < 0.2, False, {}


class Aim(gymnasium.Env):
    """One step, which pays for an action near the number shown."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.goal, {}

    def step(self, action):
        return self.goal, -abs(action[0] - self.goal[0]), True, False, {}


def vector(makers, mode):
    """With no mode, the first environment alone."""
    if mode is None:
        return makers[0]()
    return gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
