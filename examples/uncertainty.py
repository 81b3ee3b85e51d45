"""Split an ensemble's doubt into noise (aleatoric) and ignorance (epistemic).

Run `python examples/uncertainty.py`. It fits a curve whose noise is known, and then classifies the
handwritten digits 0 to 4 and is shown 5 to 9, which it has never seen.
"""

import numpy as np

import emery
from emery.datasets import load_digits
from emery.metrics import roc_auc_score
from emery.model_selection import train_test_split
from emery.models import MLP, Ensemble, GaussianHead, gaussian_loss
from emery.training import Trainer

SEEDS, MEMBERS = 3, 5


def make_trainer(model, loss):
    adam = emery.optim.Adam(model.parameters(), lr=0.01)
    cosine = emery.optim.lr_scheduler.CosineAnnealingLR(adam, 40)
    return Trainer(model, loss, adam, epochs=40, scheduler=cosine, progress=False)


def noise(x):
    return 0.3 + 0.1 * x


emery.manual_seed(0)
x = emery.rand(2000, 1) * 4 - 2
ensemble = Ensemble.from_seeds(
    lambda: make_trainer(GaussianHead(1, hidden=[64, 64]), gaussian_loss),
    (x, emery.sin(2 * x) + noise(x) * emery.randn_like(x)),
)
points = emery.tensor([[-6], [-4], [-1.5], [0], [1.5], [4], [6]])
doubt = ensemble.regress(points)
print("Standard deviations for sin(2x), trained from -2 to 2")
print("    x  true noise  aleatoric  epistemic")
columns = emery.cat([points, doubt.aleatoric.sqrt(), doubt.epistemic.sqrt()], 1)
for point, aleatoric, epistemic in columns.tolist():
    known = f"{noise(point):.3f}" if abs(point) < 2 else "no data"
    print(f"{point:5} {known:>11} {aleatoric:10.3f} {epistemic:10.3f}")

images, digits = load_digits(return_X_y=True)
images = (images / 16).astype(np.float32)
rows = []
for seed in range(SEEDS):
    train, test = train_test_split(np.arange(len(digits)), test_size=0.3, random_state=seed)
    train, is_new = train[digits[train] < 5], digits[test] >= 5
    ensemble = Ensemble.from_seeds(
        lambda: make_trainer(MLP(64, 5), emery.nn.CrossEntropyLoss()),
        (images[train], digits[train]),
        seeds=range(seed * MEMBERS, (seed + 1) * MEMBERS),
    )
    epistemic = ensemble.classify(images[test]).epistemic.numpy()
    rows.append(
        [epistemic[~is_new].mean(), epistemic[is_new].mean(), roc_auc_score(is_new, epistemic)]
    )

print(f"\nMutual information on held-out images, over {SEEDS} seeds")
names = ["Digits 0 to 4, in nats", "Digits 5 to 9, in nats", "ROC area for spotting 5 to 9"]
for name, values in zip(names, np.transpose(rows), strict=True):
    print(f"{name:30} {values.mean():.3f} ({values.min():.3f} to {values.max():.3f})")
