"""Reinforcement learning with default settings."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from time import perf_counter

from bench.workload import Arrays, Side, Trial, Workload

STEPS = 20_480


def learn(name: str, env_id: str, library: str, inputs: Arrays) -> Trial:
    """The result is the number of the optimizer's steps, which must be the same on each side."""
    build = getattr(import_module("emery.rl" if library == "emery" else library), name)
    updates = 0

    def sample(seconds: float) -> float:
        nonlocal updates
        agent = build("MlpPolicy", env_id, seed=0)
        start = perf_counter()
        agent.learn(STEPS)
        elapsed = perf_counter() - start
        optimizer = agent.optimizer if library == "emery" else agent.policy.optimizer
        updates = int(next(iter(optimizer.state.values()))["step"])
        return elapsed

    return Trial(sample, lambda: updates)


def sides(prepare: Callable[[str, Arrays], Trial]) -> list[Side]:
    return [
        Side("emery", prepare),
        Side("stable_baselines3", prepare),
        Side("stable_baselines3", prepare, "one thread", {"OMP_NUM_THREADS": "1"}),
    ]


WORKLOADS = [
    Workload(
        f"{name}-{env_id[:-3]}".lower(),
        "agents",
        f"{name}, {env_id}, {STEPS:,} steps",
        target,
        sides(partial(learn, name, env_id)),
        tolerance=0,
    )
    for name, env_id, target in [
        ("PPO", "CartPole-v1", "8x"),
        ("DQN", "CartPole-v1", "6x"),
        ("PPO", "Pendulum-v1", ""),
    ]
]
