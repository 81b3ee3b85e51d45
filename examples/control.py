"""Trains an agent on one of Gymnasium's environments, scores it on new episodes, and saves it."""

from argparse import ArgumentParser

from emery.rl import DQN, PPO, QLearning, evaluate_policy

AGENTS = {
    "cliff": lambda seed: QLearning("CliffWalking-v1", seed=seed),
    "cartpole": lambda seed: PPO("MlpPolicy", "CartPole-v1", seed=seed),
    "pendulum": lambda seed: PPO(
        "MlpPolicy", "Pendulum-v1", gamma=0.9, learning_rate=1e-3, seed=seed
    ),
    "acrobot": lambda seed: DQN(
        "MlpPolicy", "Acrobot-v1", learning_rate=6e-4, target_update_interval=250, seed=seed
    ),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=AGENTS)
    parser.add_argument("--steps", type=int, default=98_304)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", help="a file for the agent")
    options = parser.parse_args()

    agent = AGENTS[options.task](options.seed).learn(options.steps)
    mean, spread = evaluate_policy(agent, agent.env.spec.id, 100, seed=1000 + options.seed)
    print(f"{len(agent.episode_returns)} episodes of training")
    print(f"return {mean:.1f} +/- {spread:.1f} over 100 new episodes")
    if options.output:
        agent.save(options.output)


if __name__ == "__main__":
    main()
