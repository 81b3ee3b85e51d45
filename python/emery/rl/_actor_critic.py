"""PPO's policies: an actor, a critic, and the distribution of actions that the actor describes."""

from __future__ import annotations

import numpy as np

import emery
from emery import Tensor, nn
from emery.distributions import Categorical, Normal
from emery.rl._spaces import Array


class ActorCritic(nn.Module):
    """The actor's outputs describe a distribution of actions; the critic's is the state's value."""

    def __init__(self, actor: nn.Module, critic: nn.Module) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic

    def values(self, observations: Tensor) -> Tensor:
        values: Tensor = self.critic(observations)
        return values.flatten()

    def choose(self, outputs: Array, random: np.random.Generator | None) -> Array:
        """Actions drawn given the actor's outputs or, without `random`, the likeliest."""
        raise NotImplementedError

    def judge(self, observations: Tensor, actions: Tensor, entropy: bool) -> list[Tensor]:
        """Each action's log-probability and, if asked for, each distribution's entropy."""
        raise NotImplementedError


class DiscretePolicy(ActorCritic):
    """The actor gives a logit for each action."""

    def choose(self, outputs: Array, random: np.random.Generator | None) -> Array:
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        noisy = outputs if random is None else outputs + random.gumbel(size=outputs.shape)
        return noisy.argmax(1)  # type: ignore[no-any-return]

    def judge(self, observations: Tensor, actions: Tensor, entropy: bool) -> list[Tensor]:
        choice = Categorical(logits=self.actor(observations), validate_args=False)
        return [choice.log_prob(actions), *([choice.entropy()] if entropy else [])]


class GaussianPolicy(ActorCritic):
    """The actor gives the means of independent Gaussians, whose spreads are the same everywhere."""

    def __init__(self, actor: nn.Module, critic: nn.Module, size: int, log_std: float) -> None:
        super().__init__(actor, critic)
        self.log_std = nn.Parameter(emery.full((size,), float(log_std)))

    def choose(self, outputs: Array, random: np.random.Generator | None) -> Array:
        if random is None:
            return outputs
        noise = random.standard_normal(outputs.shape, np.float32)
        return outputs + noise * self.log_std.detach().exp().numpy()  # type: ignore[no-any-return]

    def judge(self, observations: Tensor, actions: Tensor, entropy: bool) -> list[Tensor]:
        normal = Normal(self.actor(observations), self.log_std.exp(), validate_args=False)
        return [normal.log_prob(actions).sum(1), *([normal.entropy().sum(1)] if entropy else [])]
