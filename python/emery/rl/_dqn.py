from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import emery
from emery import nn
from emery._parameters import BOOLEAN, Rule, instance_of, integer, one_of
from emery.rl._agent import SHARE, Schedule
from emery.rl._environments import Environments
from emery.rl._greedy import GreedyAgent
from emery.rl._networks import BUILT_IN, UNSUPPORTED, NeuralAgent
from emery.rl._replay import ReplayBuffer
from emery.rl._spaces import Array

_COUNT_AND_UNIT = Rule(
    "a pair such as (4, 'step') or (1, 'episode')",
    lambda pair: (
        isinstance(pair, tuple)
        and len(pair) == 2
        and integer(1).accepts(pair[0])
        and one_of("step", "episode").accepts(pair[1])
    ),
)


@dataclass(eq=False, repr=False)
class DQN(NeuralAgent, GreedyAgent):
    """Deep Q-learning (Mnih et al., 2015), for Discrete actions.

    A network learns each action's value from replayed transitions, by the Huber loss against
    `r + gamma max Q'(s', .)`, where Q' is an older copy of it. After termination the target is `r`.

    Args:
        policy: "MlpPolicy", or your own Module from a batch of observations to (batch, actions).
        env: A Gymnasium environment, vector environment or id.
        learning_rate: A number, or a function of the share of the run that is left.
        buffer_size: How many of the latest transitions are replayed.
        learning_starts: Until this many steps, actions are random and nothing is updated.
        train_freq: The steps of each copy, or `(count, "episode")`, between rounds of updates.
        gradient_steps: The updates in a round; -1 makes one for each step taken.
        target_update_interval: The steps after which Q' moves a share `tau` of the way to Q.
        exploration_fraction: The share of a run over which the chance of a random action falls
            from `exploration_initial_eps` to `exploration_final_eps`.
        optimize_memory_usage: Has no effect.
        stats_window_size: How many of the latest episodes the reported mean return covers.
        policy_kwargs: `net_arch`, `activation_fn`, `optimizer_class`, `optimizer_kwargs` and
            `normalize_images`.
        verbose: Whether to print the mean return as learning goes.

    Attributes:
        q_net: The network, which is also `policy`.
        num_updates: The optimizer's steps so far.

    >>> agent = DQN("MlpPolicy", "CartPole-v1", seed=0).learn(500)
    >>> agent.num_updates
    100
    """

    policy: Any
    env: Any
    learning_rate: Schedule = 1e-4
    buffer_size: int = 1_000_000
    learning_starts: int = 100
    batch_size: int = 32
    tau: float = 1.0
    gamma: float = 0.99
    train_freq: int | tuple[int, str] = 4
    gradient_steps: int = 1
    replay_buffer_class: None = None
    replay_buffer_kwargs: None = None
    optimize_memory_usage: bool = False
    n_steps: int = 1
    target_update_interval: int = 10_000
    exploration_fraction: float = 0.1
    exploration_initial_eps: float = 1.0
    exploration_final_eps: float = 0.05
    max_grad_norm: float = 10
    stats_window_size: int = 100
    tensorboard_log: str | None = None
    policy_kwargs: dict[str, Any] | None = None
    verbose: int = 0
    seed: int | None = None
    device: Any = "auto"

    _rules: ClassVar[dict[str, Rule]] = {
        **NeuralAgent._rules,
        **GreedyAgent._rules,
        "policy": BUILT_IN | instance_of("a Module", nn.Module),
        "buffer_size": integer(1),
        "learning_starts": integer(0),
        "tau": SHARE,
        "train_freq": integer(1) | _COUNT_AND_UNIT,
        "gradient_steps": integer(-1),
        "replay_buffer_class": UNSUPPORTED,
        "replay_buffer_kwargs": UNSUPPORTED,
        "optimize_memory_usage": BOOLEAN,
        "n_steps": Rule("1, the only value supported", integer(1, 1).accepts),
        "target_update_interval": integer(1),
    }
    _network_options: ClassVar[dict[str, Any]] = {"net_arch": (64, 64), "activation_fn": nn.ReLU}
    _other_options: ClassVar[dict[str, Any]] = {}

    def _build(self) -> None:
        GreedyAgent._build(self)
        NeuralAgent._build(self)
        self.q_net, self.q_net_target = self.policy, deepcopy(self.policy)
        self._replay: ReplayBuffer | None = None  # A loaded agent that only acts needs none.
        self._steps_since_copy = 0

    def _make_policy(self) -> nn.Module:
        if isinstance(self.policy, str):
            return self._perceptron(self._options["net_arch"], self._choices)
        network: nn.Module = self.policy
        self._check_network(network, "network", (self._choices,))
        return network

    def _best_actions(self, observations: Array) -> Array:
        with emery.no_grad():
            actions: Array = self.q_net(self._as_input(observations)).argmax(1).numpy()
        return actions

    def _round(self, environments: Environments) -> None:
        if self._replay is None:
            self._replay = ReplayBuffer(self._name, self.buffer_size, self._encoder)
        before = environments.steps
        self._collect(environments, self._replay)
        if environments.steps <= self.learning_starts or not self._replay:
            return
        self._set_learning_rate(environments)
        updates = environments.steps - before if self.gradient_steps < 0 else self.gradient_steps
        with self._updating():
            for _ in range(updates):
                self._descend(self._loss(self._replay), environments)

    def _collect(self, environments: Environments, replay: ReplayBuffer) -> None:
        frequency = self.train_freq
        left, unit = frequency if isinstance(frequency, tuple) else (frequency, "step")
        while left > 0:
            self._set_exploration(environments)
            if environments.steps < self.learning_starts:
                actions = self._random.integers(self._choices, size=environments.count)
            else:
                actions = self._act(environments.observations, deterministic=False)
            episodes = len(self.episode_returns)
            replay.add(environments.step(self._for_environment(actions)), actions)
            left -= 1 if unit == "step" else len(self.episode_returns) - episodes
            self._steps_since_copy += environments.count
            if self._steps_since_copy + environments.count > self.target_update_interval:
                self._move_target()
            if unit == "episode" and environments.steps >= self._last_timestep:
                break  # The episode may never end.

    def _move_target(self) -> None:
        self._steps_since_copy = 0
        with emery.no_grad():
            for old, new in zip(
                self.q_net_target.parameters(), self.q_net.parameters(), strict=True
            ):
                old.lerp_(new, self.tau)
            for old, new in zip(self.q_net_target.buffers(), self.q_net.buffers(), strict=True):
                old.copy_(new)

    def _loss(self, replay: ReplayBuffer) -> emery.Tensor:
        observations, outcomes, *columns = replay.sample(self.batch_size, self._random)
        actions, rewards, goes_on = map(emery.from_numpy, columns)
        with emery.no_grad():
            futures = self.q_net_target(self._as_input(outcomes)).amax(1, True)
            targets = rewards.addcmul(goes_on, futures, value=self.gamma)
        values = self.q_net(self._as_input(observations)).gather(1, actions)
        return nn.functional.smooth_l1_loss(values, targets)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "target": self.q_net_target.state_dict()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.q_net_target.load_state_dict(state["target"])
