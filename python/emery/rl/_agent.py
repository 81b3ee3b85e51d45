"""What all agents share: their environment, the loop of `learn`, and `predict`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

import emery
from emery._parameters import (
    CALLABLE,
    NONE,
    VERBOSE,
    Rule,
    check_argument,
    check_parameters,
    instance_of,
    integer,
    real,
)
from emery.rl import _saving
from emery.rl._environments import Environments, as_environment, spaces_of
from emery.rl._progress import Progress
from emery.rl._spaces import Array, NotInSpaceError, Observations, Space, are_alike, spaces
from emery.serialization import File

# A number, or a function of the share of the run that is left, which falls from 1 to 0.
Schedule: TypeAlias = float | Callable[[float], float]

SCHEDULE = real(0) | CALLABLE
SHARE = real(0, 1)


class Agent:
    """A dataclass of settings that learns.

    A subclass makes its parts in `_build`, chooses actions in `_act` and learns in `_round`.
    `_state` and `_restore` say what it saves beside its settings.

    Attributes:
        num_timesteps: The steps taken so far, by all the copies of the environment.
        episode_returns: The total reward of each training episode, in the order that they ended.
        episode_lengths: Their numbers of steps.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "gamma": SHARE,
        "learning_rate": SCHEDULE,
        "stats_window_size": integer(1),
        "tensorboard_log": NONE | instance_of("a path", str, os.PathLike),
        "verbose": VERBOSE,
        "seed": NONE | integer(0),
    }
    _encoding: ClassVar[type[Observations]] = Observations

    env: Any
    gamma: float
    learning_rate: Schedule
    stats_window_size: int
    tensorboard_log: str | None
    verbose: int
    seed: int | None

    def __post_init__(self) -> None:
        self._name = type(self).__name__
        check_parameters(self, self._rules)
        if isinstance(self.env, _saving.Spaces):
            (self.observation_space, self.action_space), self.env = self.env, None
        else:
            self.env = as_environment(self._name, self.env)
            self.observation_space, self.action_space = spaces_of(self.env)
        self._encoder = self._encoding(self._name, self.observation_space)
        actions = self.action_space
        self._takes_indices = isinstance(actions, spaces.Discrete) and (
            actions.start == 0 and actions.dtype == np.int64
        )
        self._random = np.random.default_rng(self.seed)
        self._running: Environments | None = None
        self.num_timesteps, self._last_timestep = 0, 1
        self.episode_returns: list[float] = []
        self.episode_lengths: list[int] = []
        with self._seeded():
            self._build()

    def learn(
        self,
        total_timesteps: int,
        callback: Callable[[Self], bool | None] | None = None,
        log_interval: int | None = 20,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = True,
    ) -> Self:
        """Take at least `total_timesteps` steps, learning from them, and return the agent.

        Args:
            total_timesteps: Counted over all the copies of a vector environment.
            callback: Called with the agent after each round of steps and updates. Learning stops
                if it returns False.
            log_interval: The fewest episodes between lines of `verbose` or `tensorboard_log`.
                None gives no lines.
            tb_log_name: Starts the name of this run's folder in `tensorboard_log`.
            reset_num_timesteps: Whether counts, schedules and episodes start afresh. What the
                agent has learned always stays.
            progress_bar: Whether to show a bar, if standard error is a terminal.
        """
        check_argument(self._name, "total_timesteps", total_timesteps, real(1))
        check_argument(self._name, "callback", callback, NONE | CALLABLE)
        check_argument(self._name, "log_interval", log_interval, NONE | integer(0))
        if self.env is None:
            raise ValueError(f"{self._name}: learning needs an environment; call set_env first")
        if reset_num_timesteps:
            self.num_timesteps, self._running = 0, None
            self.episode_returns, self.episode_lengths = [], []
        end = self._last_timestep = self.num_timesteps + int(total_timesteps)
        progress = Progress(self, end, log_interval, tb_log_name or self._name, progress_bar)
        with contextlib.closing(progress), self._seeded():
            while self.num_timesteps < end:
                # A round that fails or is interrupted leaves the environment to be reset.
                environments, self._running = self._running or self._start(), None
                self._round(environments)
                self.num_timesteps, self._running = environments.steps, environments
                progress.update()
                if callback and (go_on := callback(self)) is not None and not go_on:
                    break
        return self

    def predict(
        self,
        observation: Any,
        state: None = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """The action for an observation, or the actions for a batch of them, and None.

        Unless `deterministic`, the agent explores as it last did in training. It keeps no memory,
        so `state` and `episode_start` are unused.
        """
        encoder = self._encoder
        try:
            is_batch = encoder.is_batch(observation)
            batch = encoder.many(observation) if is_batch else encoder.one(observation)
        except (LookupError, TypeError, ValueError) as error:
            match observation:
                case tuple((_, dict())):
                    advice = "env.reset() gives (observation, info); pass the first alone"
                case _ if isinstance(error, NotInSpaceError):
                    raise
                case _:
                    advice = f"an observation must be in {encoder.space}, or be a batch of such"
            raise ValueError(f"{self._name}: {advice}") from error
        if batch.shape[1:] != encoder.shape:
            raise ValueError(
                f"{self._name}: an observation must have shape {encoder.shape}, or be a batch of "
                f"such, but has shape {batch.shape[1 - is_batch :]}"
            )
        if not np.isfinite(batch).all():
            raise ValueError(f"{self._name}: the observation holds NaN or infinity")
        actions = self._for_environment(self._act(batch, deterministic))
        return actions if is_batch else actions[0], None

    def get_env(self) -> Any:
        return self.env

    def set_env(self, env: Any) -> None:
        """Learn in another environment with the same spaces."""
        self.env, self._running = self._matching(self._name, env), None

    def save(self, path: File) -> None:
        """Write the settings and all that was learned, without pickle. Folders are made."""
        _saving.save(self, path)

    @classmethod
    def load(cls, path: File, env: Any = None, **settings: Any) -> Self:
        """Read what `save` wrote, with any `settings` replaced. Learning on needs an `env`.

        Files hold no code, so give your own networks, classes and schedules again, by name.
        So too a `tensorboard_log` that lies outside the current folder.
        """
        return _saving.load(cls, path, env, settings)

    def _build(self) -> None:
        raise NotImplementedError

    def _act(self, observations: Array, deterministic: bool) -> Array:
        """Discrete actions count from 0, and continuous ones are flat and not yet clipped."""
        raise NotImplementedError

    def _round(self, environments: Environments) -> None:
        """Take some steps, and learn from them."""
        raise NotImplementedError

    def _state(self) -> dict[str, Any]:
        return {
            "num_timesteps": self.num_timesteps,
            "episode_returns": np.array(self.episode_returns, np.float64),
            "episode_lengths": np.array(self.episode_lengths, np.int64),
            "next_seed": deepcopy(self._random).integers(2**63).item(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.num_timesteps = int(state["num_timesteps"])
        self.episode_returns = [float(each) for each in state["episode_returns"]]
        self.episode_lengths = [int(each) for each in state["episode_lengths"]]
        self._random = np.random.default_rng(state["next_seed"])

    def _for_environment(self, actions: Array) -> Array:
        if self._takes_indices:
            return actions
        space = self.action_space
        if actions.dtype.kind == "i":
            return (actions + int(space.start)).astype(space.dtype)
        bounded = np.minimum(np.maximum(actions.reshape(-1, *space.shape), space.low), space.high)
        return bounded.astype(space.dtype, copy=False)  # type: ignore[no-any-return]

    def _share_left(self, environments: Environments) -> float:
        return max(0.0, 1 - environments.steps / self._last_timestep)

    def _scheduled(self, name: str, environments: Environments) -> float:
        setting = getattr(self, name)
        if not callable(setting):
            return float(setting)
        value = setting(self._share_left(environments))
        check_argument(self._name, f"{name} at step {environments.steps}", value, real(0))
        return float(value)

    def _start(self) -> Environments:
        seed = int(self._random.integers(2**31))
        return Environments(
            self._name, self.env, self._encoder, self._end_episode, seed, self.num_timesteps
        )

    def _end_episode(self, copy: int, total_reward: float, length: int) -> None:
        self.episode_returns.append(total_reward)
        self.episode_lengths.append(length)

    def _matching(self, who: str, env: Any) -> Any:
        env = as_environment(who, env)
        own: tuple[Space, Space] = self.observation_space, self.action_space
        for kind, ours, theirs in zip(
            ("observations", "actions"), own, spaces_of(env), strict=True
        ):
            if not are_alike(ours, theirs):
                raise ValueError(
                    f"{who}: the agent's {kind} are {ours}, but the environment's are {theirs}"
                )
        return env

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        """Initial weights and dropout follow the agent's seed, and leave the caller's alone."""
        with emery.random.fork_rng():
            emery.manual_seed(int(self._random.integers(2**63)))
            yield
