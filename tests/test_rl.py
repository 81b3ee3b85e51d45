"""The agents learn, and learn from the right targets."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward

import emery
from emery import nn
from emery.rl import DQN, PPO, QLearning, evaluate_policy
from tests.environments import Aim, Anything, Corridor, vector

modes = pytest.mark.parametrize("mode", [None, *AutoresetMode])
endings = pytest.mark.parametrize(("truncates", "target"), [(True, 19), (False, 1)])


def corridors(mode, lengths, truncates=False):
    return vector([partial(Corridor, length, truncates) for length in lengths], mode)


def worth(slope, outputs=1):
    """A network whose outputs are all `slope` times the observation."""
    layer = nn.Linear(1, outputs)
    nn.init.constant_(layer.weight, slope)
    nn.init.zeros_(layer.bias)
    return layer


def weights(agent):
    return emery.cat([each.flatten() for each in agent.policy.state_dict().values()])


@pytest.mark.parametrize("seed", range(5))
def test_q_learning_finds_the_shortest_path_by_the_cliff(seed):
    agent = QLearning("CliffWalking-v1", learning_rate=0.5, seed=seed).learn(12_000)
    assert evaluate_policy(agent, "CliffWalking-v1", 1) == (-13, 0)


@pytest.mark.parametrize("env", ["CartPole-v1", lambda: gymnasium.make_vec("CartPole-v1", 4)])
def test_ppo_balances_a_pole(env):
    env = env() if callable(env) else env
    agent = PPO("MlpPolicy", env, n_steps=512, learning_rate=1e-3, seed=0).learn(12_000)
    assert evaluate_policy(agent, "CartPole-v1", 5, seed=0)[0] > 150


def test_ppo_learns_continuous_actions():
    agent = PPO("MlpPolicy", Aim(), n_steps=256, learning_rate=2e-3, seed=0).learn(4000)
    goals = np.float32([[-0.7], [0], [0.7]])
    np.testing.assert_allclose(agent.predict(goals, deterministic=True)[0], goals, atol=0.2)
    assert agent.policy.log_std.item() < -0.5


@modes
def test_dqn_learns_discounted_returns(mode):
    env = corridors(mode, [3, 3])
    settings = {"gamma": 0.5, "train_freq": 1, "target_update_interval": 100, "seed": 0}
    agent = DQN("MlpPolicy", env, learning_rate=lambda left: 0.01 * left, **settings).learn(2500)
    values = agent.q_net(emery.tensor([[0.0], [1.0], [2.0]])).detach()
    np.testing.assert_allclose(values, [[1.75] * 2, [1.5] * 2, [1] * 2], atol=0.03)


@modes
@endings
def test_ppo_looks_past_a_time_limit(mode, truncates, target):
    env = corridors(mode, [1, 1], truncates)
    agent = PPO((worth(0, 2), worth(20)), env, n_steps=6, gamma=0.9)
    rollout = agent._collect(agent._start())
    np.testing.assert_allclose(rollout.returns, target, rtol=1e-6)
    assert not rollout.observations.any()


@modes
@endings
def test_dqn_looks_past_a_time_limit(mode, truncates, target):
    env = corridors(mode, [1, 1], truncates)
    agent = DQN(worth(20, 2), env, gamma=0.9, learning_starts=1000).learn(40)
    # The first observation is worth 0, and the Huber loss of an error is half less than it.
    assert agent._loss(agent._replay).item() == pytest.approx(target - 0.5)


@modes
@endings
def test_q_learning_looks_past_a_time_limit(mode, truncates, target):
    def make():
        return TransformObservation(Corridor(1, truncates), lambda x: int(x[0]), spaces.Discrete(2))

    agent = QLearning(vector([make, make], mode), learning_rate=1.0, gamma=0.9, seed=0)
    agent.q_table[1] = 20
    np.testing.assert_allclose(agent.learn(200).q_table, [[target] * 2, [20] * 2])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_advantages_are_those_of_the_definition(mode):
    lengths, gamma, decay, steps = [2, 5], 0.9, 0.8, 9
    env = corridors(mode, lengths, truncates=True)
    agent = PPO((worth(0, 2), worth(3)), env, n_steps=steps, gamma=gamma, gae_lambda=decay)
    expected = []
    for time in range(steps):
        for length in lengths:
            place = time % (length + (mode is AutoresetMode.NEXT_STEP))
            ahead = range(min(length - place, steps - time))
            surprises = [1 + gamma * 3 * (place + k + 1) - 3 * (place + k) for k in ahead]
            expected += [np.dot(surprises, (gamma * decay) ** np.array(ahead))] if ahead else []
    np.testing.assert_allclose(agent._collect(agent._start()).advantages, expected, rtol=1e-5)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_ppo_loss_is_that_of_the_paper(env, torch):
    agent = PPO("MlpPolicy", env, n_steps=64, ent_coef=0.1, vf_coef=0.3, seed=0)
    batch = agent._collect(agent._start())
    emery.manual_seed(0)
    for parameter in agent.policy.parameters():
        parameter.data += 0.1 * emery.randn_like(parameter)

    def theirs(tensor):
        return torch.tensor(tensor.detach().numpy())

    observations, policy = batch.observations, agent.policy
    _, actions, log_probs, old_values, advantages, returns = map(theirs, batch)
    outputs, values = theirs(policy.actor(observations)), theirs(policy.critic(observations))[:, 0]
    if env == "CartPole-v1":
        choice = torch.distributions.Categorical(logits=outputs)
    else:
        normal = torch.distributions.Normal(outputs, theirs(policy.log_std).exp())
        choice = torch.distributions.Independent(normal, 1)
    ratios = (choice.log_prob(actions) - log_probs).exp()
    assert 0 < ((ratios - 1).abs() > 0.05).sum() < 64
    scaled = (advantages - advantages.mean()) / advantages.std()
    gain = torch.where(scaled > 0, ratios.clamp(max=1.05), ratios.clamp(min=0.95)) * scaled
    error = values.clamp(old_values - 0.2, old_values + 0.2) - returns
    expected = (0.3 * error**2 - gain - 0.1 * choice.entropy()).mean().item()
    assert agent._loss(batch, 0.05, 0.2)[0].item() == pytest.approx(expected, rel=1e-5)


def test_ppo_draws_actions_by_their_probabilities():
    actor = worth(0, 2)
    actor.bias.data = emery.tensor([0.2, 0.8]).log()
    actions, _ = PPO((actor, worth(0)), Corridor(), seed=0).predict(np.zeros((10_000, 1)))
    assert actions.mean() == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize(
    ("kind", "settings", "updates"),
    [
        (PPO, {"n_steps": 100, "batch_size": 30, "n_epochs": 3}, 3 * 3 * 4),
        (PPO, {"n_steps": 100, "target_kl": 1e-9, "learning_rate": 0.1}, 3),
        (DQN, {}, 50),
        (DQN, {"train_freq": 50, "gradient_steps": -1}, 200),
        (DQN, {"train_freq": (2, "episode"), "gradient_steps": 3}, 3 * 20),
    ],
)
def test_number_of_updates(kind, settings, updates):
    assert kind("MlpPolicy", Corridor(5), seed=0, **settings).learn(300).num_updates == updates


def test_target_network_follows_by_tau():
    agent = DQN(worth(1, 2), Corridor(), tau=0.25, target_update_interval=10, learning_starts=99)
    nn.init.constant_(agent.q_net.weight, 5)
    assert agent.learn(20).q_net_target.weight[0].item() == 5 - 4 * 0.75**2


@modes
def test_episodes_are_counted_whole(mode):
    agent = PPO("MlpPolicy", corridors(mode, [2, 5]), n_steps=20).learn(1)
    assert agent.episode_returns == agent.episode_lengths
    assert set(agent.episode_lengths) == ({2, 5} if mode else {2})
    returns, _ = evaluate_policy(agent, agent.env, 4, return_episode_rewards=True)
    assert sorted(returns) == ([2, 2, 5, 5] if mode else [2] * 4)


@pytest.mark.parametrize(("kind", "settings"), [(PPO, {"n_steps": 128}), (DQN, {})])
def test_a_seed_reproduces_a_run(kind, settings, at_thread_counts):
    def run(seed=3):
        emery.seed()
        before = emery.get_rng_state()
        agent = kind("MlpPolicy", "CartPole-v1", seed=seed, **settings).learn(400)
        assert emery.equal(emery.get_rng_state(), before)
        return weights(agent)

    first, *others = at_thread_counts(run)
    assert all(emery.equal(first, other) for other in others)
    assert not emery.equal(first, run(4))


def test_own_networks_may_share_layers_and_drop_out():
    def run():
        emery.manual_seed(0)
        trunk = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.1), nn.Tanh())
        pair = nn.Sequential(trunk, nn.Linear(8, 2)), nn.Sequential(trunk, nn.Linear(8, 1))
        start = trunk[0].weight.clone()
        emery.seed()
        agent = PPO(pair, "CartPole-v1", n_steps=64, seed=0).learn(64)
        assert not trunk.training and not emery.equal(start, trunk[0].weight)
        return weights(agent)

    assert emery.equal(run(), run())


def test_an_action_wrapper_does_not_change_what_is_learned():
    class Paid(Corridor):
        def step(self, action):
            shown, _, *rest = super().step(action)
            return shown, float(action), *rest

    env = gymnasium.wrappers.vector.VectorizeTransformAction(
        vector([Paid] * 2, AutoresetMode.NEXT_STEP),
        TransformAction,
        func=lambda action: 1 - action,
        action_space=Paid.action_space,
    )
    agent = PPO("MlpPolicy", env, n_steps=20, gamma=0.0, seed=0)
    rollout = agent._collect(agent._start())
    np.testing.assert_allclose(rollout.returns, 1 - rollout.actions, atol=1e-6)


def test_the_reward_of_a_reset_is_ignored():
    env = gymnasium.wrappers.vector.VectorizeTransformReward(
        corridors(AutoresetMode.NEXT_STEP, [2, 3]), TransformReward, func=lambda x: x or -np.inf
    )
    agent = PPO("MlpPolicy", env, n_steps=20)
    assert agent._collect(agent._start()).returns.isfinite().all()


@pytest.mark.parametrize("oddity", ["listed infos", "overwritten metadata"])
def test_final_observations_are_found(oddity):
    env = corridors(AutoresetMode.SAME_STEP, [1, 1], truncates=True)
    if oddity == "listed infos":
        env = gymnasium.wrappers.vector.DictInfoToList(env)
    else:
        env.metadata["autoreset_mode"] = AutoresetMode.NEXT_STEP
    agent = PPO((worth(0, 2), worth(20)), env, n_steps=6, gamma=0.9)
    np.testing.assert_allclose(agent._collect(agent._start()).returns, [19] * 12, rtol=1e-6)


def test_batch_norm_never_gets_one_row():
    actor = nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))
    agent = PPO((actor, worth(0)), Corridor(), n_steps=17, batch_size=8, n_epochs=1).learn(1)
    assert agent.num_updates == actor[1].num_batches_tracked == 2


@pytest.mark.parametrize("env", [Corridor, Aim])
def test_networks_may_be_float64(env):
    outputs = 2 if env is Corridor else 1
    pair = worth(0, outputs).double(), worth(0).double()
    agents = [PPO(pair, env(), n_steps=16, ent_coef=0.1, clip_range_vf=0.2)]
    agents += [DQN(worth(0, 2).double(), env(), learning_starts=0)] if env is Corridor else []
    for agent in agents:
        before = weights(agent)
        assert not emery.equal(before, weights(agent.learn(16)))
        assert {each.dtype for each in agent.policy.parameters()} == {emery.float64}
        assert agent.action_space.contains(agent.predict([0.0])[0])


@pytest.mark.parametrize(("high", "brightest"), [(255, 1), (7, 7)])
def test_only_pixels_are_scaled(high, brightest):
    env = Anything(spaces.Box(0, high, (1, 4, 4), np.uint8), spaces.Discrete(2))
    network = nn.Sequential(nn.Conv2d(1, 2, 4), nn.BatchNorm2d(2), nn.Flatten())
    agent = DQN(network, env, buffer_size=50, learning_starts=8, seed=0).learn(16)
    seen = []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].max().item()))
    agent.predict(np.full((1, 4, 4), high, np.uint8))
    assert seen == [pytest.approx(brightest)]
