"""The agents' spaces, errors, progress and files."""

import copy
import io
import pickle
import subprocess
import sys
import zipfile
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import TransformObservation, TransformReward

import emery
from emery import nn
from emery.rl import DQN, PPO, QLearning, evaluate_policy
from tests.environments import Aim, Anything, Corridor, vector

BOX, CHOICE = spaces.Box(-1, 1, (3,)), spaces.Discrete(3, start=-1)
TABULAR = [
    spaces.Discrete(4, start=2),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.Tuple([spaces.Discrete(2), CHOICE]),
    spaces.MultiDiscrete([2, 3], np.int8),
]
OBSERVATIONS = [
    *TABULAR,
    spaces.Box(-1, 1, (), np.float64),
    spaces.Box(0, 255, (4, 4, 3), np.uint8),
    spaces.Box(0, 9, (2, 2), np.int64),
    spaces.MultiBinary(3),
    spaces.Dict([("z", BOX), ("a", spaces.Tuple([CHOICE, spaces.MultiBinary([2, 2])]))]),
]
NARROW = [spaces.Discrete(3, dtype=np.int32), spaces.Discrete(3, start=1, dtype=np.uint8)]
ACTIONS = [spaces.Box(0.1, 0.2, (2, 2)), spaces.Box(-np.inf, np.inf, (2,), np.float64)]
ppo = partial(PPO, "MlpPolicy", n_steps=16, n_epochs=1, seed=0)
dqn = partial(DQN, "MlpPolicy", learning_starts=5, seed=0)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
@pytest.mark.parametrize(
    ("make", "observations", "actions"),
    [
        *((make, space, CHOICE) for make in (ppo, dqn) for space in OBSERVATIONS),
        *((QLearning, space, CHOICE) for space in TABULAR),
        *((ppo, BOX, space) for space in ACTIONS),
        *((make, space, space) for make in (ppo, dqn, QLearning) for space in NARROW),
    ],
)
def test_space_is_learned_from_and_saved(make, observations, actions, mode, tmp_path):
    env = vector([partial(Anything, observations, actions)] * 2, mode)
    agent = make(env).learn(32)
    agent.save(tmp_path / "agent.emery")
    loaded = type(agent).load(tmp_path / "agent.emery")
    shown, _ = env.reset(seed=0)
    action, state = agent.predict(shown, deterministic=True)
    assert env.action_space.contains(action) and state is None
    np.testing.assert_array_equal(loaded.predict(shown, deterministic=True)[0], action)
    assert loaded.episode_returns == agent.episode_returns
    loaded.set_env(env)
    assert loaded.learn(32, reset_num_timesteps=False).num_timesteps == 64


@pytest.mark.parametrize(
    ("make", "observations", "actions", "cause"),
    [
        (ppo, spaces.Text(5), CHOICE, "observations must be"),
        (dqn, spaces.Tuple([BOX, spaces.Sequence(BOX)]), CHOICE, "observations must be"),
        (QLearning, BOX, CHOICE, "a table needs"),
        (dqn, BOX, BOX, "actions must be Discrete"),
        (ppo, BOX, spaces.MultiBinary(2), "actions must be"),
        (ppo, BOX, spaces.Box(0, 5, (2,), np.int64), "Box of floats"),
    ],
)
def test_unsupported_space_is_refused_at_once(make, observations, actions, cause):
    with pytest.raises(ValueError, match=cause):
        make(Anything(observations, actions))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: PPO("CnnPolicy", Corridor()), "pair of Modules"),
        (lambda: ppo(Corridor(), use_sde=True), "use_sde must be False"),
        (lambda: ppo(Corridor(), gamma=1.5), "gamma"),
        (lambda: ppo(Corridor(), device="cuda"), "device"),
        (lambda: ppo(Corridor(), policy_kwargs={"features_extractor_class": 1}), "your own"),
        (lambda: dqn(Corridor(), policy_kwargs={"net_arch": [0]}), "net_arch"),
        (lambda: dqn(Corridor(), n_steps=3), "n_steps must be 1"),
        (lambda: DQN(nn.Linear(1, 5), Corridor()), r"must give shape \(2, 2\), but gives \(2, 5\)"),
        (lambda: ppo(Corridor(), learning_rate=lambda _: -1).learn(1), "learning_rate at step 16"),
        (lambda: ppo(Corridor()).predict([1, 2]), r"must have shape \(1,\)"),
        (lambda: ppo(Corridor()).predict([np.nan]), "NaN"),
        (lambda: ppo(Corridor()).predict(Corridor().reset()), "pass the first alone"),
        (lambda: QLearning("Blackjack-v1").predict(((4, 2, 0), {})), "pass the first alone"),
        (lambda: QLearning("Blackjack-v1").predict((4, 2)), "QLearning: .* is not in Tuple"),
        (lambda: ppo(Anything(OBSERVATIONS[-1], CHOICE)).predict({}), "PPO: .* must be in Dict"),
        (lambda: ppo(Corridor(), policy_kwargs={"activation_fn": nn.ReLU()}), "parentheses"),
        (lambda: ppo(Aim(), policy_kwargs={"log_std_init": np.nan}), "log_std_init"),
        (lambda: ppo(Corridor(), tensorboard_log=True), "tensorboard_log"),
        (lambda: ppo(Corridor()).learn(1, log_interval="often"), "log_interval"),
        (lambda: DQN(nn.Linear(3, 2), Corridor()), r"must take a batch of shape \(2, 1\)"),
        (lambda: evaluate_policy(ppo(Corridor()), Corridor(), seed=-1), "seed"),
        (lambda: QLearning("FrozenLake-v1").predict(-1), "is not in Discrete"),
        (lambda: evaluate_policy(ppo(Corridor()), "CartPole-v1"), "the agent's observations"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("make", [ppo, dqn])
def test_what_is_not_finite_is_named_with_its_step(make):
    def spoil(observation):
        return observation + (np.inf if observation[0] == 3 else 0)

    def spoiled():
        return TransformObservation(Corridor(9), spoil, Corridor.observation_space)

    with pytest.raises(ValueError, match=r"NaN or infinity at step 3$"):
        make(spoiled()).learn(9)
    with pytest.raises(ValueError, match="at step 6, in environment 1"):
        make(vector([Corridor, spoiled], AutoresetMode.SAME_STEP)).learn(9)
    with pytest.raises(ValueError, match="the reward is nan at step 1"):
        make(TransformReward(Corridor(), lambda _: np.nan)).learn(9)


def test_divergence_stops_before_the_weights_are_spoiled():
    agent = ppo(TransformReward(Corridor(), lambda _: 1e38))
    with pytest.raises(FloatingPointError, match="at step 16"):
        agent.learn(16)
    assert all(each.isfinite().all() for each in agent.policy.parameters())


def test_evaluation_does_not_walk_for_ever():
    with pytest.raises(RuntimeError, match="not ended after 50 steps"):
        evaluate_policy(QLearning("CliffWalking-v1"), "CliffWalking-v1", max_episode_steps=50)


def test_callback_may_evaluate_on_the_training_environment_and_stop():
    def callback(agent):
        evaluate_policy(agent, agent.get_env(), 1)
        return agent.num_timesteps < 48

    agent = ppo(Corridor(5)).learn(1000, callback)
    assert agent.num_timesteps == 48 and set(agent.episode_lengths) == {5}


def test_progress_is_printed_and_logged(capsys, tmp_path):
    ppo(Corridor(4), verbose=1, tensorboard_log=tmp_path).learn(32, log_interval=5)
    assert capsys.readouterr().err == "step 32/32  episodes 8  mean return 4\n"
    (log,) = (tmp_path / "PPO_1").iterdir()
    assert b"rollout/ep_rew_mean" in log.read_bytes()


def test_code_is_not_saved_but_asked_for(tmp_path):
    path = tmp_path / "agent.emery"
    options = {"activation_fn": nn.ELU, "optimizer_class": emery.optim.RMSprop}
    ppo(Corridor(), learning_rate=lambda left: left / 100, policy_kwargs=options).save(path)
    assert PPO.load(path).policy_kwargs == options
    with pytest.raises(ValueError, match=r"load\(path, learning_rate=...\)"):
        PPO.load(path, Corridor()).learn(1)
    assert PPO.load(path, Corridor(), learning_rate=0.1).learn(1).num_updates == 1
    with pytest.raises(ValueError, match="needs an environment"):
        PPO.load(path).learn(1)

    agent = DQN(nn.Linear(1, 2), Corridor())
    agent.save(path)
    with pytest.raises(ValueError, match=r"load\(path, policy=...\)"):
        DQN.load(path)
    assert emery.equal(DQN.load(path, policy=nn.Linear(1, 2)).q_net.weight, agent.q_net.weight)


def test_another_or_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "agent.emery"
    ppo(Corridor()).save(path)
    with pytest.raises(ValueError, match="holds a PPO agent"):
        DQN.load(path)
    for options in [{"net_arch": [10**6] * 2}, {"activation_fn": {"emery.class": "nn.init"}}]:
        saved = emery.load(path)
        saved["settings"]["policy_kwargs"] = options
        emery.save(saved, tmp_path / "damaged.emery")
        with pytest.raises(ValueError, match="is damaged"):
            PPO.load(tmp_path / "damaged.emery")
    for key, value in [("episode_returns", np.zeros(())), ("num_timesteps", np.inf)]:
        saved = emery.load(path)
        saved["state"][key] = value
        emery.save(saved, tmp_path / "damaged.emery")
        with pytest.raises(ValueError, match="is damaged"):
            PPO.load(tmp_path / "damaged.emery")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", "{}")
    with pytest.raises(ValueError, match="as Stable-Baselines3 writes"):
        PPO.load(path)


def test_no_net_arch_is_the_default():
    assert dqn(Corridor(), policy_kwargs={"net_arch": None}).q_net[0].out_features == 64


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_learns_as_the_original(duplicate):
    agent = ppo(gymnasium.make("CartPole-v1")).learn(32)
    twin = duplicate(agent)
    for each in (agent, twin):
        each.learn(64, reset_num_timesteps=False)
    assert twin.episode_returns == agent.episode_returns
    assert emery.equal(twin.policy.actor[0].weight, agent.policy.actor[0].weight)


def test_choices_may_be_integers_of_any_width():
    agent = QLearning(Anything(spaces.MultiDiscrete([2, 3], np.int8), CHOICE))
    agent.q_table[5, 2] = 1
    assert agent.predict([1, 2], deterministic=True)[0] == 1
    assert QLearning(Anything(NARROW[0], CHOICE)).predict(np.arange(3))[0].shape == (3,)


def test_a_choice_outside_its_space_is_named_with_its_step():
    env = TransformObservation(Corridor(9), lambda x: int(x[0]), spaces.Discrete(3))
    with pytest.raises(ValueError, match=r"QLearning: the observation 3 is not in .* at step 3"):
        QLearning(env).learn(9)


def test_a_seed_repeats_an_evaluation_and_leaves_the_agent_alone():
    agent = ppo("CartPole-v1")
    before = agent._random.bit_generator.state
    first, second = (
        evaluate_policy(agent, "CartPole-v1", 3, False, seed=np.int64(1)) for _ in range(2)
    )
    assert first == second and agent._random.bit_generator.state == before


def test_evaluation_closes_only_what_it_made(monkeypatch):
    closed = []
    monkeypatch.setattr(gymnasium.Wrapper, "close", lambda env: closed.append(env))
    agent = ppo("CartPole-v1")
    evaluate_policy(agent, agent.env, 1)
    assert not closed
    evaluate_policy(agent, "CartPole-v1", 1)
    assert len(closed) == 1


def test_a_terminal_shows_a_bar_and_no_interval_no_lines(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    ppo(Corridor(), verbose=1).learn(64, log_interval=None)
    assert "0/64" in terminal.getvalue() and "episodes" not in terminal.getvalue()


def test_a_run_that_goes_on_keeps_its_log(tmp_path):
    agent = ppo(Corridor(), tensorboard_log=tmp_path).learn(16)
    agent.learn(16, reset_num_timesteps=False).learn(16)
    assert sorted(run.name for run in tmp_path.iterdir()) == ["PPO_1", "PPO_2"]


@pytest.mark.parametrize("make", [ppo, dqn])
def test_learning_goes_on_after_an_interrupt(make):
    paid = []

    def pay(reward):
        paid.append(reward)
        if len(paid) == 19:
            raise KeyboardInterrupt
        return reward

    agent = make(TransformReward(Corridor(5), pay))
    with pytest.raises(KeyboardInterrupt):
        agent.learn(100)
    assert agent.learn(32, reset_num_timesteps=False).num_timesteps == 48
    assert set(agent.episode_lengths) == {5}


def test_save_makes_folders_and_load_takes_a_new_seed(tmp_path):
    path = tmp_path / "models" / "ppo" / "1"
    ppo(Aim()).save(path)
    first, again, other = (PPO.load(path, seed=seed).predict([0.0])[0] for seed in (1, 1, 2))
    assert first == again != other


def test_only_the_agents_need_gymnasium():
    program = "import sys; sys.modules['gymnasium'] = None; import emery; emery.rl; print('found')"
    result = subprocess.run(
        [sys.executable, "-c", f"{program}; emery.rl.PPO"], capture_output=True, text=True
    )
    assert result.stdout == "found\n" and "pip install gymnasium" in result.stderr
