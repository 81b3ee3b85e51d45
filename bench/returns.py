"""Trains each agent from five seeds, in Emery or Stable-Baselines3, and prints its mean returns."""

from argparse import ArgumentParser
from collections.abc import Callable
from importlib import import_module
from statistics import median
from typing import Any

SEEDS = range(5)
EPISODES = 100

# Agent, environment, copies of it, steps and settings. They are adapted from RL Baselines3 Zoo's.
TASKS: dict[str, tuple[str, str, int, int, dict[str, Any]]] = {
    "ppo-cartpole": (
        "PPO",
        "CartPole-v1",
        8,
        99_840,
        {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
            "learning_rate": lambda left: 1e-3 * left,
            "clip_range": lambda left: 0.2 * left,
        },
    ),
    "ppo-pendulum": (
        "PPO",
        "Pendulum-v1",
        4,
        98_304,
        {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3},
    ),
    "dqn-cartpole": (
        "DQN",
        "CartPole-v1",
        1,
        50_000,
        {
            "learning_rate": lambda left: 2.3e-3 * max(left, 0),
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
            "policy_kwargs": {"net_arch": [256, 256]},
        },
    ),
}


def tools(library: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The library's way to make a vector environment, and to score an agent on a seeded one."""
    if library == "emery.rl":
        from gymnasium import make_vec

        from emery.rl import evaluate_policy

        def make(env_id: str, copies: int) -> Any:
            # Like Stable-Baselines3's, it spends no step on a reset.
            return make_vec(env_id, copies, "sync", {"autoreset_mode": "SameStep"})

        return make, lambda agent, env_id, seed: evaluate_policy(
            agent, make(env_id, 10), EPISODES, seed=seed
        )
    make = import_module(f"{library}.common.env_util").make_vec_env
    evaluate = import_module(f"{library}.common.evaluation").evaluate_policy
    return make, lambda agent, env_id, seed: evaluate(agent, make(env_id, 10, seed=seed), EPISODES)


def mean_return(library: str, task: str, seed: int) -> float:
    name, env_id, copies, steps, settings = TASKS[task]
    make, evaluate = tools(library)
    build = getattr(import_module(library), name)
    agent = build("MlpPolicy", make(env_id, copies), seed=seed, **settings).learn(steps)
    return float(evaluate(agent, env_id, 1000 + seed)[0])


def main() -> None:
    parser = ArgumentParser("python -m bench.returns", description=__doc__)
    parser.add_argument("library", choices=["emery.rl", "stable_baselines3"])
    parser.add_argument("--task", action="append", choices=TASKS)
    options = parser.parse_args()
    for task in options.task or TASKS:
        returns = [round(mean_return(options.library, task, seed), 1) for seed in SEEDS]
        print(f"{task}: median {median(returns)} of {returns}", flush=True)


if __name__ == "__main__":
    main()
