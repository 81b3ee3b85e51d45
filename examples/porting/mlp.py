"""A multilayer perceptron tells three spirals apart."""

import copy

import numpy as np

import emery
import emery.nn as nn
from emery.utils.data import DataLoader, TensorDataset, random_split

emery.manual_seed(0)
device = emery.device("cuda" if emery.cuda.is_available() else "cpu")

rng = np.random.default_rng(0)
labels = np.repeat(np.arange(3), 300)
radius = rng.uniform(0.15, 1, len(labels))
angle = 4 * radius + labels * 2 * np.pi / 3 + rng.normal(0, 0.15, len(labels))
points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)

dataset = TensorDataset(emery.Tensor(points), emery.from_numpy(labels).long())
train_set, validation_set, test_set = random_split(dataset, [0.6, 0.2, 0.2])
train_loader = DataLoader(train_set, batch_size=32, shuffle=True)

model = nn.Sequential(
    nn.Linear(2, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 3)
).to(device)
criterion = nn.CrossEntropyLoss()
optimizer = emery.optim.Adam(model.parameters(), lr=0.01)
scheduler = emery.optim.lr_scheduler.StepLR(optimizer, step_size=8, gamma=0.5)


@emery.no_grad()
def accuracy(subset):
    model.eval()
    correct = 0
    for inputs, targets in DataLoader(subset, batch_size=64):
        _, predicted = emery.max(model(inputs.to(device)).data, 1)
        correct += (predicted == targets).sum().item()
    return correct / len(subset)


best, best_weights = 0.0, None
for epoch in range(20):
    model.train()
    for inputs, targets in train_loader:
        optimizer.zero_grad()
        loss = criterion(model(inputs.to(device)), targets.to(device))
        loss.backward()
        optimizer.step()
    scheduler.step()
    score = accuracy(validation_set)
    if score > best:
        best, best_weights = score, copy.deepcopy(model.state_dict())
    print(f"epoch {epoch + 1:2d}  loss {loss:.4f}  validation accuracy {score:.3f}")

model.load_state_dict(best_weights)
print(f"test accuracy {accuracy(test_set):.3f}")
