from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from emery._memory import check_fits
from emery._parameters import CALLABLE, Rule
from emery.nn._allowance import take_weights
from emery.rl._agent import SHARE, Schedule
from emery.rl._environments import Environments
from emery.rl._greedy import GreedyAgent
from emery.rl._spaces import Array, States


@dataclass(eq=False, repr=False)
class QLearning(GreedyAgent):
    """Watkins's Q-learning, with a table of each action's value in each state.

    After each step, Q(s, a) moves a share `learning_rate` of the way to `r + gamma max Q(s', .)`,
    or to `r` if the episode terminated. Observations are Discrete, MultiDiscrete or a Tuple of
    Discrete, and actions are Discrete. The other arguments are as for `DQN`.

    Attributes:
        q_table: (states, actions). A state of several parts is numbered with the last fastest.

    >>> agent = QLearning("CliffWalking-v1", learning_rate=1.0, seed=0).learn(10_000)
    >>> emery.rl.evaluate_policy(agent, "CliffWalking-v1", 1)
    (-13.0, 0.0)
    """

    env: Any
    _: KW_ONLY
    learning_rate: Schedule = 0.1
    gamma: float = 0.99
    exploration_fraction: float = 0.5
    exploration_initial_eps: float = 1.0
    exploration_final_eps: float = 0.05
    stats_window_size: int = 100
    tensorboard_log: str | None = None
    verbose: int = 0
    seed: int | None = None

    _rules: ClassVar[dict[str, Rule]] = {**GreedyAgent._rules, "learning_rate": SHARE | CALLABLE}
    _encoding = States

    def _build(self) -> None:
        super()._build()
        assert isinstance(self._encoder, States)
        states = self._encoder.count
        take_weights(states * self._choices)
        check_fits(self._name, f"the {states} x {self._choices} table", 8 * states * self._choices)
        self.q_table = np.zeros((states, self._choices))

    def _best_actions(self, observations: Array) -> Array:
        return self.q_table[observations].argmax(1)  # type: ignore[no-any-return]

    def _act(self, observations: Array, deterministic: bool) -> Array:
        if deterministic:
            return self._best_actions(observations)
        return np.array([self._explore(state) for state in observations.tolist()], np.int64)

    def _explore(self, state: int) -> int:
        """For one row, Python finishes before NumPy has started."""
        draw = self._random.random
        if draw() < self.exploration_rate:
            return int(draw() * self._choices)
        values = self.q_table[state].tolist()
        top = max(values)
        # Ties break at random, or a new table would only take action 0.
        best = [action for action, value in enumerate(values) if not value < top]
        return best[int(draw() * len(best))]

    def _round(self, environments: Environments) -> None:
        self._set_exploration(environments)
        rate, table = self._scheduled("learning_rate", environments), self.q_table
        actions = self._act(environments.observations, deterministic=False)
        step = environments.step(self._for_environment(actions))
        for copy, reward in enumerate(step.rewards):
            if step.is_real[copy]:
                future = (
                    0.0 if step.terminated[copy] else max(table[step.outcomes.item(copy)].tolist())
                )
                entry = step.observations.item(copy), actions.item(copy)
                value = table.item(entry)
                table[entry] = value + rate * (reward + self.gamma * future - value)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "q_table": self.q_table}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if state["q_table"].shape != self.q_table.shape:
            raise ValueError(f"its table does not have the shape {self.q_table.shape}")
        self.q_table[:] = state["q_table"]
