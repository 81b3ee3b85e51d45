"""An actor and a critic learn to walk to a goal that moves from episode to episode."""

from collections import deque

import numpy as np

import emery
import emery.nn as nn
import emery.nn.functional as F
from emery.distributions import Categorical

emery.manual_seed(0)
rng = np.random.default_rng(0)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 32)
        self.actor, self.critic = nn.Linear(32, 2), nn.Linear(32, 1)
        nn.init.orthogonal_(self.actor.weight, gain=0.01)

    def forward(self, state):
        hidden = emery.tanh(self.body(state))
        return F.softmax(self.actor(hidden), dim=-1), self.critic(hidden)


agent = Agent()
optimizer = emery.optim.Adam(agent.parameters(), lr=1e-2)
recent = deque(maxlen=50)

for episode in range(300):
    position, goal = 0, rng.choice([-4, 4])
    log_probs, values, rewards = [], [], []
    while len(rewards) < 8 and position != goal:
        state = emery.from_numpy(np.array([position, goal]) / 4).float().unsqueeze(0)
        probabilities, value = agent(state)
        policy = Categorical(probabilities)
        action = policy.sample()
        position += 2 * action.item() - 1
        log_probs.append(policy.log_prob(action))
        values.append(value)
        rewards.append(1.0 if position == goal else -0.05)

    returns, total = [], 0
    for reward in reversed(rewards):
        total = reward + 0.95 * total
        returns.insert(0, total)
    returns, values = emery.tensor(returns), emery.cat(values).squeeze(-1)
    loss = -(emery.cat(log_probs) * (returns - values.detach())).sum() + F.smooth_l1_loss(
        values, returns
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    recent.append(position == goal)
    if episode % 100 == 0:
        print(f"episode {episode}  steps {len(rewards)}  entropy {policy.entropy().item():.3f}")

print(f"goals reached {np.mean(recent):.3f}")
