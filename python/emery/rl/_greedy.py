"""Epsilon-greedy exploration, for the agents that learn each action's value."""

from __future__ import annotations

from typing import Any, ClassVar

from emery._parameters import Rule
from emery.rl._agent import SHARE, Agent
from emery.rl._environments import Environments
from emery.rl._spaces import Array, spaces


class GreedyAgent(Agent):
    """Takes the best action or, with the chance `exploration_rate`, a random one.

    That falls in a straight line from `exploration_initial_eps` to `exploration_final_eps`, over
    the first `exploration_fraction` of a run.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Agent._rules,
        "exploration_fraction": SHARE,
        "exploration_initial_eps": SHARE,
        "exploration_final_eps": SHARE,
    }

    exploration_fraction: float
    exploration_initial_eps: float
    exploration_final_eps: float

    def _build(self) -> None:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(
                f"{self._name}: actions must be Discrete, but are {self.action_space}; "
                "PPO also takes a Box"
            )
        self._choices = int(self.action_space.n)
        self.exploration_rate = float(self.exploration_initial_eps)

    def _best_actions(self, observations: Array) -> Array:
        raise NotImplementedError

    def _act(self, observations: Array, deterministic: bool) -> Array:
        actions = self._best_actions(observations)
        if not deterministic:
            for copy, draw in enumerate(self._random.random(len(actions)).tolist()):
                if draw < self.exploration_rate:
                    actions[copy] = self._random.integers(self._choices)
        return actions

    def _set_exploration(self, environments: Environments) -> None:
        done, span = 1 - self._share_left(environments), self.exploration_fraction
        first, last = self.exploration_initial_eps, self.exploration_final_eps
        self.exploration_rate = last if done >= span else first + (last - first) * done / span

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "exploration_rate": self.exploration_rate}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.exploration_rate = float(state["exploration_rate"])
