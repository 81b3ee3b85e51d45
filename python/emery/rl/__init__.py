"""Reinforcement learning on Gymnasium's environments, under Stable-Baselines3's names."""

from emery._lazy import lazy_attributes

__all__ = ["DQN", "PPO", "QLearning", "evaluate_policy"]

__getattr__, __dir__ = lazy_attributes(
    __name__,
    DQN="emery.rl._dqn",
    PPO="emery.rl._ppo",
    QLearning="emery.rl._tabular",
    evaluate_policy="emery.rl._evaluation",
)
