from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

import emery
from emery import Tensor, nn, optim
from emery._parameters import BOOLEAN, NONE, Rule, above, integer, real
from emery.rl._actor_critic import ActorCritic, DiscretePolicy, GaussianPolicy
from emery.rl._agent import SCHEDULE, SHARE, Schedule
from emery.rl._environments import Environments, join_steps
from emery.rl._networks import BUILT_IN, OFF, UNSUPPORTED, NeuralAgent
from emery.rl._spaces import Array, spaces

_PAIR = Rule(
    "a pair of Modules (actor, critic)",
    lambda pair: (
        isinstance(pair, tuple | list) and [isinstance(x, nn.Module) for x in pair] == [True, True]
    ),
)
# A whole rollout is evaluated in parts of this many rows, to bound the memory of large networks.
_ROWS_AT_ONCE = 512


class Rollout(NamedTuple):
    """Transitions, with what the policy that made them thought of them."""

    observations: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


@dataclass(eq=False, repr=False)
class PPO(NeuralAgent):
    """Proximal policy optimisation (Schulman et al., 2017), for Discrete or Box actions.

    It collects a rollout and then makes actions likelier in proportion to their advantage, but
    gains nothing from changing a probability by more than the share `clip_range`.

    Args:
        policy: "MlpPolicy", or your own pair of Modules `(actor, critic)`, which may share layers.
            From a batch of observations, the actor gives a logit for each action or the mean of
            each number in a Box, and the critic one value.
        env: A Gymnasium environment, vector environment or id.
        learning_rate: A number, or a function of the share of the run that is left. So are
            `clip_range` and `clip_range_vf`, which bounds the change of a value.
        n_steps: The steps of each copy of the environment in a rollout.
        n_epochs: The passes over a rollout, in batches of `batch_size`.
        gae_lambda: From 0, for advantages from one step and the critic, to 1, for whole returns.
        ent_coef: The weight of the entropy bonus; `vf_coef` is that of the critic's squared error.
        target_kl: A rollout's updates stop once the policy has diverged by 1.5 times this.
        stats_window_size: How many of the latest episodes the reported mean return covers.
        policy_kwargs: `net_arch` (widths, or a dict of them for "pi" and "vf"), `activation_fn`,
            `ortho_init`, `log_std_init`, `optimizer_class`, `optimizer_kwargs` and
            `normalize_images`.
        verbose: Whether to print the mean return as learning goes.

    Attributes:
        policy: A Module that holds `actor` and `critic`.
        num_updates: The optimizer's steps so far.

    >>> agent = PPO("MlpPolicy", "Pendulum-v1", seed=0).learn(2048)
    >>> action, _ = agent.predict([1.0, 0.0, 0.0], deterministic=True)
    >>> action.shape, agent.num_updates
    ((1,), 320)
    """

    policy: Any
    env: Any
    learning_rate: Schedule = 3e-4
    n_steps: int = 2048
    batch_size: int = 64
    n_epochs: int = 10
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip_range: Schedule = 0.2
    clip_range_vf: Schedule | None = None
    normalize_advantage: bool = True
    ent_coef: float = 0.0
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    use_sde: bool = False
    sde_sample_freq: int = -1
    rollout_buffer_class: None = None
    rollout_buffer_kwargs: None = None
    target_kl: float | None = None
    stats_window_size: int = 100
    tensorboard_log: str | None = None
    policy_kwargs: dict[str, Any] | None = None
    verbose: int = 0
    seed: int | None = None
    device: Any = "auto"

    _rules: ClassVar[dict[str, Rule]] = {
        **NeuralAgent._rules,
        "policy": BUILT_IN | _PAIR,
        "n_steps": integer(1),
        "n_epochs": integer(1),
        "gae_lambda": SHARE,
        "clip_range": SCHEDULE,
        "clip_range_vf": NONE | SCHEDULE,
        "normalize_advantage": BOOLEAN,
        "ent_coef": real(),
        "vf_coef": real(0),
        "use_sde": OFF,
        "rollout_buffer_class": UNSUPPORTED,
        "rollout_buffer_kwargs": UNSUPPORTED,
        "target_kl": NONE | above(0),
    }
    _network_options: ClassVar[dict[str, Any]] = {
        "net_arch": (64, 64),
        "activation_fn": nn.Tanh,
        "ortho_init": True,
    }
    _other_options: ClassVar[dict[str, Any]] = {"log_std_init": 0.0}

    def _make_policy(self) -> ActorCritic:
        space = self.action_space
        is_discrete = isinstance(space, spaces.Discrete)
        if not is_discrete and not (isinstance(space, spaces.Box) and space.dtype.kind == "f"):
            raise ValueError(
                f"{self._name}: actions must be Discrete or a Box of floats, but are {space}"
            )
        size = int(space.n) if is_discrete else math.prod(space.shape)
        if isinstance(self.policy, str):
            # A small last layer starts the actor with no preference.
            actor, critic = self._network("pi", size, gain=0.01), self._network("vf", 1, gain=1)
        else:
            actor, critic = self.policy
            self._check_network(actor, "actor", (size,))
            self._check_network(critic, "critic", (1,), ())
        if is_discrete:
            return DiscretePolicy(actor, critic)
        return GaussianPolicy(actor, critic, size, self._options["log_std_init"]).to(self._dtype)

    def _network(self, role: str, outputs: int, gain: float) -> nn.Module:
        widths = self._options["net_arch"]
        if isinstance(widths, Mapping):
            if not widths.keys() <= {"pi", "vf"}:
                raise ValueError(f"{self._name}: net_arch takes 'pi' and 'vf', but is {widths}")
            widths = widths.get(role, ())
        network = self._perceptron(widths, outputs)
        for layer in network if self._options["ortho_init"] else ():
            if isinstance(layer, nn.Linear) and layer.bias is not None:
                nn.init.orthogonal_(layer.weight, gain if layer is network[-1] else math.sqrt(2))
                nn.init.zeros_(layer.bias)
        return network

    def _optimizer_options(self, kind: Any, given: dict[str, Any] | None) -> dict[str, Any]:
        return {"eps": 1e-5} if given is None and kind is optim.Adam else given or {}

    def _act(self, observations: Array, deterministic: bool) -> Array:
        with emery.no_grad():
            outputs = self.policy.actor(self._as_input(observations)).numpy()
        actions: Array = self.policy.choose(outputs, None if deterministic else self._random)
        return actions

    def _round(self, environments: Environments) -> None:
        rollout = self._collect(environments)
        if rollout is not None:
            self._set_learning_rate(environments)
            with self._updating():
                self._improve(rollout, environments)

    def _collect(self, environments: Environments) -> Rollout | None:
        """None if the steps only reset the environments."""
        steps, chosen = [], []
        for _ in range(self.n_steps):
            chosen.append(self._act(environments.observations, deterministic=False))
            steps.append(environments.step(self._for_environment(chosen[-1])))
        observations, rewards, outcomes, terminated, truncated, is_real = join_steps(steps)
        if not is_real.any():
            return None
        # Acting needs only the actor. The rest is far cheaper for many steps at once.
        inputs, actions = self._as_input(observations), emery.from_numpy(np.concatenate(chosen))
        with emery.no_grad():
            parts = zip(inputs.split(_ROWS_AT_ONCE), actions.split(_ROWS_AT_ONCE), strict=True)
            log_probs = emery.cat([self.policy.judge(*part, False)[0] for part in parts])
            values, futures = (
                emery.cat([self.policy.values(part) for part in each.split(_ROWS_AT_ONCE)])
                for each in (inputs, self._as_input(outcomes))
            )
        surprises = rewards + self.gamma * np.where(terminated, 0, futures.numpy()) - values.numpy()
        surprises[~is_real] = 0  # A wrapper may have made anything of a reset's reward.
        carried = np.where(terminated | truncated, 0, self.gamma * self.gae_lambda)
        advantages = emery.from_numpy(_sum_backwards(surprises, carried, environments.count))
        fields = inputs, actions, log_probs, values, advantages, advantages + values
        return Rollout(*(field[emery.from_numpy(is_real)] for field in fields))

    def _improve(self, rollout: Rollout, environments: Environments) -> None:
        clip, clips_values = self._scheduled("clip_range", environments), self.clip_range_vf
        value_clip = (
            None if clips_values is None else self._scheduled("clip_range_vf", environments)
        )
        sizes = _batch_sizes(len(rollout.actions), self.batch_size)
        for _ in range(self.n_epochs):
            order = emery.from_numpy(self._random.permutation(len(rollout.actions)))
            fields = (field.index_select(0, order).split(sizes) for field in rollout)
            for batch in map(Rollout, *fields):
                loss, log_ratios = self._loss(batch, clip, value_clip)
                if self.target_kl is not None:
                    log_ratios = log_ratios.detach()
                    if (log_ratios.expm1() - log_ratios).mean() > 1.5 * self.target_kl:
                        return
                self._descend(loss, environments)

    def _loss(self, batch: Rollout, clip: float, value_clip: float | None) -> tuple[Tensor, Tensor]:
        """The loss, and the logarithm of how much likelier each action has become."""
        log_probs, *entropy = self.policy.judge(
            batch.observations, batch.actions, self.ent_coef != 0
        )
        advantages = batch.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratios = log_probs - batch.log_probs
        ratios = log_ratios.exp()
        gains = emery.minimum(advantages * ratios, advantages * ratios.clamp(1 - clip, 1 + clip))
        values = self.policy.values(batch.observations)
        if value_clip is not None:
            values = batch.values + (values - batch.values).clamp(-value_clip, value_clip)
        loss = self.vf_coef * nn.functional.mse_loss(values, batch.returns) - gains.mean()
        return loss - self.ent_coef * entropy[0].mean() if entropy else loss, log_ratios


def _batch_sizes(rows: int, size: int) -> list[int]:
    """A lone last row joins the batch before it, since one row cannot be normalised."""
    whole, left = divmod(rows, size)
    if whole and left == 1:
        return [size] * (whole - 1) + [size + 1]
    return [size] * whole + ([left] if left else [])


def _sum_backwards(terms: Array, carried: Array, copies: int) -> Array:
    """sums[t] = terms[t] + carried[t] * sums[t + 1], for rows that go by time and then by copy."""
    sums, shares = terms.tolist(), carried.tolist()
    for row in reversed(range(len(sums) - copies)):
        sums[row] += shares[row] * sums[row + copies]
    return np.array(sums, np.float32)
