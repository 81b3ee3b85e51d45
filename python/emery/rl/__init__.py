"""Reinforcement learning on Gymnasium's environments, under Stable-Baselines3's names."""

from emery.rl._dqn import DQN
from emery.rl._evaluation import evaluate_policy
from emery.rl._ppo import PPO
from emery.rl._tabular import QLearning

__all__ = ["DQN", "PPO", "QLearning", "evaluate_policy"]
