"""Steps a single or a vector environment, in any autoreset mode, behind one interface."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from emery import _core
from emery.rl._spaces import Array, NotInSpaceError, Observations, Space, gymnasium

AutoresetMode = gymnasium.vector.AutoresetMode


class Step(NamedTuple):
    """One transition for each copy of the environment."""

    observations: Array
    rewards: list[float]
    outcomes: Array  # The next observations. Where an episode ends, its last and not the reset's.
    terminated: list[bool]
    truncated: list[bool]
    is_real: list[bool]  # False where the step only reset a copy, and ignored its action.


def as_environment(who: str, env: Any) -> Any:
    if isinstance(env, str):
        return gymnasium.make(env)
    if not isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise TypeError(
            f"{who}: env must be a Gymnasium environment, vector environment or id, but is a "
            f"{type(env).__name__}"
        )
    return env


def spaces_of(env: Any) -> tuple[Space, Space]:
    """The observation and action spaces of one copy."""
    if isinstance(env, gymnasium.vector.VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def _autoreset_mode(env: Any) -> Any:
    mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    if env.metadata is env.unwrapped.metadata:
        # Vector environments that share one class's metadata overwrite each other's entry.
        mode = getattr(env.unwrapped, "autoreset_mode", mode)
    return AutoresetMode(mode)


class Environments:
    """Resets `env`, and from then on keeps `observations` ready for the next actions.

    `on_episode(copy, total_reward, length)` is called as each episode ends. `steps` counts the
    steps of all the copies, and `lengths` those of each one's current episode.
    """

    def __init__(
        self,
        who: str,
        env: Any,
        encoder: Observations,
        on_episode: Callable[[int, float, int], None],
        seed: int | None,
        steps: int = 0,
    ) -> None:
        self._who, self._env, self._encoder, self._on_episode = who, env, encoder, on_episode
        is_vector = isinstance(env, gymnasium.vector.VectorEnv)
        self.count: int = env.num_envs if is_vector else 1
        self.steps = steps
        self._advance = self._advance_vector if is_vector else self._advance_single
        self._mode = _autoreset_mode(env) if is_vector else None
        self._will_step = [True] * self.count
        self._returns, self.lengths = [0.0] * self.count, [0] * self.count
        first, _ = env.reset(seed=seed)
        self.observations = self._checked(encoder.many(first) if is_vector else encoder.one(first))

    def step(self, actions: Array) -> Step:
        self.steps += self.count
        try:
            step = self._advance(actions)
        except NotInSpaceError as error:
            raise NotInSpaceError(f"{error} at step {self.steps}") from None
        for copy, reward in enumerate(step.rewards):
            if not step.is_real[copy]:
                continue
            if not math.isfinite(reward):
                raise ValueError(f"{self._who}: the reward is {reward} {self._place(copy)}")
            self._returns[copy] += reward
            self.lengths[copy] += 1
            if step.terminated[copy] or step.truncated[copy]:
                self._on_episode(copy, self._returns[copy], self.lengths[copy])
                self._returns[copy], self.lengths[copy] = 0.0, 0
        return step

    def _advance_single(self, actions: Array) -> Step:
        # Environments index with a discrete action, and hash it.
        action = actions[0, ...] if actions.dtype.kind == "f" else actions.item()
        outcome, reward, terminated, truncated, _ = self._env.step(action)
        before = self.observations
        self.observations = outcomes = self._checked(self._encoder.one(outcome))
        if terminated or truncated:
            self.observations = self._checked(self._encoder.one(self._env.reset()[0]))
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        return Step(before, [reward], outcomes, [bool(terminated)], [bool(truncated)], [True])

    def _advance_vector(self, actions: Array) -> Step:
        # Gymnasium's action wrappers may write into the array, which the agent will learn from.
        batch, rewards, terminated, truncated, info = self._env.step(actions.copy())
        before, is_real = self.observations, self._will_step
        self.observations = outcomes = self._checked(self._encoder.many(batch))
        ended = np.logical_or(terminated, truncated)
        if self._mode is AutoresetMode.NEXT_STEP:
            self._will_step = (~ended).tolist()
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            outcomes = outcomes.copy()
            for copy in ended.nonzero()[0]:
                is_listed = isinstance(info, list)  # As the wrapper DictInfoToList gives it.
                final = info[copy]["final_obs"] if is_listed else info["final_obs"][copy]
                outcomes[copy] = self._encoder.one(final)[0]
            self._checked(outcomes)
        elif ended.any():
            batch, _ = self._env.reset(options={"reset_mask": ended})
            self.observations = outcomes.copy()
            self.observations[ended] = self._encoder.many(batch)[ended]
            self._checked(self.observations)
        rewards, terminated, truncated = (
            np.asarray(each).tolist() for each in (rewards, terminated, truncated)
        )
        return Step(before, rewards, outcomes, terminated, truncated, is_real)

    def _checked(self, batch: Array) -> Array:
        if batch.shape[1:] != self._encoder.shape:
            raise ValueError(
                f"{self._who}: observations must have the shape of their space, "
                f"{self._encoder.shape}, but have {batch.shape[1:]} at step {self.steps}"
            )
        if batch.dtype.kind == "f" and not _core.all_finite(batch):
            copy = np.argwhere(~np.isfinite(batch))[0, 0]
            raise ValueError(
                f"{self._who}: an observation holds NaN or infinity {self._place(copy)}"
            )
        return batch

    def _place(self, copy: int) -> str:
        return f"at step {self.steps}" + (f", in environment {copy}" if self.count > 1 else "")


def join_steps(steps: list[Step]) -> list[Array]:
    """Each field as one array, whose rows go by time and then by copy."""
    observations, rewards, outcomes, *flags = zip(*steps, strict=True)
    return [
        np.concatenate(observations),
        np.array(rewards, np.float32).ravel(),
        np.concatenate(outcomes),
        *(np.array(each, bool).ravel() for each in flags),
    ]
