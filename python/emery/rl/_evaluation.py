from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from emery._parameters import NONE, check_argument, instance_of, integer
from emery.rl._agent import Agent
from emery.rl._environments import Environments


def evaluate_policy(
    model: Agent,
    env: Any,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    *,
    return_episode_rewards: bool = False,
    warn: bool = True,
    seed: int | None = None,
    max_episode_steps: int = 100_000,
) -> tuple[Any, Any]:
    """The mean and standard deviation of an agent's returns over some episodes.

    Each copy of a vector environment plays an equal share, so short episodes are not favoured.

    Args:
        env: A Gymnasium environment, vector environment or id.
        deterministic: Whether the agent takes its best actions, and does not explore.
        render: Whether to call the environment's `render` after each step.
        return_episode_rewards: Give instead the lists of the episodes' returns and lengths.
        warn: Has no effect.
        seed: Seeds the environment and the agent's exploration, so the result is repeatable.
        max_episode_steps: A longer episode is an error, since without a time limit a
            deterministic agent can walk in a circle for ever.

    >>> agent = emery.rl.PPO("MlpPolicy", "Pendulum-v1", seed=0)
    >>> evaluate_policy(agent, "Pendulum-v1", 2, return_episode_rewards=True)[1]
    [200, 200]
    """
    who = "evaluate_policy"
    check_argument(who, "model", model, instance_of("a PPO, DQN or QLearning agent", Agent))
    check_argument(who, "n_eval_episodes", n_eval_episodes, integer(1))
    check_argument(who, "seed", seed, NONE | integer(0))
    check_argument(who, "max_episode_steps", max_episode_steps, integer(1))
    is_ours, env = isinstance(env, str), model._matching(who, env)
    if model.env is not None and env.unwrapped is model.env.unwrapped:
        model._running = None  # The episodes that it was learning from are about to be reset.
    returns: list[float] = []
    lengths: list[int] = []

    def record(copy: int, total_reward: float, length: int) -> None:
        if owed[copy]:
            owed[copy] -= 1
            returns.append(total_reward)
            lengths.append(length)

    with contextlib.ExitStack() as cleanup:
        if is_ours:
            cleanup.callback(env.close)
        if seed is not None:
            cleanup.callback(setattr, model, "_random", model._random)
            # The environment's generator has the bare seed, whose draws these must not repeat.
            seed, model._random = int(seed), np.random.default_rng([seed, 1])
        environments = Environments(who, env, model._encoder, record, seed)
        copies = environments.count
        owed = [(n_eval_episodes + copy) // copies for copy in range(copies)]
        while any(owed):
            environments.step(
                model._for_environment(model._act(environments.observations, deterministic))
            )
            if render:
                env.render()
            if any(
                left and n >= max_episode_steps
                for left, n in zip(owed, environments.lengths, strict=True)
            ):
                raise RuntimeError(
                    f"{who}: an episode has not ended after {max_episode_steps} steps; give the "
                    "environment a time limit, or raise max_episode_steps"
                )
    if return_episode_rewards:
        return returns, lengths
    return float(np.mean(returns)), float(np.std(returns))
