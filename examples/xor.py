"""No straight line separates XOR's classes, so a perceptron fails where a hidden layer succeeds.

Run `python examples/xor.py`.
"""

import numpy as np

import emery
from emery import nn, optim
from emery.linear_model import Perceptron
from emery.training import Trainer

SEEDS = 20

corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
labels = np.array([0, 1, 1, 0])

correct = {"Perceptron": [], "MLP": []}
for seed in range(SEEDS):
    perceptron = Perceptron(random_state=seed).fit(corners, labels)
    correct["Perceptron"].append((perceptron.predict(corners) == labels).sum())

    emery.manual_seed(seed)
    model = emery.models.MLP(2, 2, hidden=[16])
    optimizer = optim.Adam(model.parameters(), lr=0.02)
    trainer = Trainer(model, nn.CrossEntropyLoss(), optimizer, epochs=200, progress=False)
    trainer.fit((corners, labels))
    correct["MLP"].append((trainer.predict(corners).argmax(1).numpy() == labels).sum())

for name, counts in correct.items():
    print(f"{name}: solved from {counts.count(4)} of {SEEDS} seeds; at best {max(counts)} of 4")
