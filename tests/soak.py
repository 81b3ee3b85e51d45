"""Repeats every kind of work, and measures what it leaves behind.

`python -m tests.soak STEPS FITS` prints the growth of each kind over that many repeats.
"""

import contextlib
import gc
import io
import itertools
import os
import sys
import threading
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import emery
from emery import _core, audio, models, nn, optim, rl, text
from emery.feature_extraction.text import TfidfVectorizer
from emery.training import Trainer
from emery.utils.data import DataLoader, TensorDataset
from tests.environments import Corridor
from tests.estimators import X, Y, build, find_estimators, outputs


class Footprint(NamedTuple):
    tensor_bytes: int
    python_blocks: int
    resident_kb: int
    descriptors: int
    threads: int


def footprint():
    gc.collect()
    sys._clear_type_cache()  # It keeps the names of attributes alive.
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Footprint(
        _core.allocated_bytes(),
        sys.getallocatedblocks(),
        pages * os.sysconf("SC_PAGE_SIZE") >> 10,
        len(os.listdir("/proc/self/fd")),
        threading.active_count(),
    )


def growth(work, repeats, warm_up):
    """`work` is a generator, which yields after each repeat."""
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        gc.freeze()  # Collections then pass over all that existed before.
        stack.callback(gc.unfreeze)
        warnings.simplefilter("ignore")
        steps = work()
        for _ in range(warm_up):
            next(steps)
        before = footprint()
        for _ in range(repeats):
            next(steps)
        return Footprint(*np.subtract(footprint(), before).tolist())


def descend(model, loss, optimizer=optim.Adam):
    optimizer = optimizer(model.parameters(), lr=1e-3)
    while True:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        yield optimizer


def perceptron():
    model, x = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 3)), emery.tensor(X[:8])
    return descend(model, lambda: nn.functional.cross_entropy(model(x), emery.tensor(Y[:8])))


def convolution():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Dropout())
    return descend(model, lambda: model(emery.randn(2, 1, 6, 6)).square().mean(), optim.SGD)


def recurrent():
    model = nn.LSTM(3, 4)
    return descend(model, lambda: model(emery.randn(3, 2, 3))[0].sum(), optim.RMSprop)


def attention():
    model = nn.TransformerEncoderLayer(4, 2, 8)
    return descend(model, lambda: model(emery.randn(3, 2, 4)).square().mean(), optim.AdamW)


def changing_shapes():
    model, sizes = nn.Conv1d(1, 2, 3, padding=1, padding_mode="reflect"), itertools.count()

    def loss():
        # While sizes fall, a bounded cache of something for each shrinks, and only others grow.
        x = model(emery.randn(1, 1, 1101 - next(sizes) % 1100))
        return emery.einsum("ncl,ncl->", x, x)

    return descend(model, loss)


class Cube(emery.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.result = x**3  # A cycle, which only the collector can free.
        return ctx.result

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensors[0] ** 2


def hooks_and_functions():
    model = nn.Linear(3, 3)

    def loss():
        with model.register_forward_hook(lambda module, inputs, output: output.tanh()):
            y = model(emery.ones(3))
        y.register_hook(lambda grad: grad * y.detach())
        y.retain_grad()
        return Cube.apply(y).sum()

    return descend(model, loss)


def second_derivatives():
    model = nn.Linear(3, 1)
    while True:
        x = emery.ones(3, requires_grad=True)
        (slope,) = emery.autograd.grad(model(x).tanh(), x, create_graph=True)
        model.zero_grad()
        slope.square().sum().backward(create_graph=True)
        yield


def schedulers():
    steps, kinds = perceptron(), optim.lr_scheduler
    optimizer = next(steps)
    cosine, plateau = kinds.CosineAnnealingLR(optimizer, 50), kinds.ReduceLROnPlateau(optimizer)
    for _ in steps:
        cosine.step()
        yield plateau.step(1.0)


def loader(workers=0, rows=40):
    data = TensorDataset(emery.randn(rows, 3), emery.arange(rows))
    batches = DataLoader(data, 2, shuffle=True, num_workers=workers)
    while True:
        yield from batches
        yield next(iter(batches))  # An epoch that is given up.


def failing_calls():
    x = emery.ones(3, requires_grad=True)

    def fail_in_backward():
        y = x.exp()
        y.register_hook(lambda grad: 1 / 0)
        y.sum().backward()

    calls = [lambda: x @ emery.ones(4), lambda: x[[5]], lambda: x.sum("a"), fail_in_backward]
    while True:
        for call in calls:
            with contextlib.suppress(RuntimeError, IndexError, TypeError, ZeroDivisionError):
                call()
        yield


STEPS = {
    work.__name__: work
    for work in [
        *(perceptron, convolution, recurrent, attention, changing_shapes, hooks_and_functions),
        *(second_derivatives, schedulers, loader, failing_calls),
    ]
} | {"loader_with_workers": lambda: loader(workers=1, rows=1000)}


def repeating(call):
    return lambda: (call() for _ in itertools.count())


def reload(value):
    emery.save(value, file := io.BytesIO())
    file.seek(0)
    return emery.load(file)


def fit_and_fail(kind):
    estimator = build(kind).fit(X[:20], Y[:20])
    outputs(estimator, X[:4])
    with contextlib.suppress(ValueError):
        estimator.fit(X[:0], Y)
    return estimator


def train():
    data = X[:8], X[:8]
    Trainer(nn.Linear(3, 3), nn.MSELoss(), epochs=2, progress=False).fit(data, data)


def learn(kind, **settings):
    kind("MlpPolicy", Corridor(), policy_kwargs={"net_arch": [4]}, **settings).learn(4)


def compute_in_a_new_thread():
    thread = threading.Thread(target=lambda: emery.ones(150, 150) @ emery.ones(150, 150))
    thread.start()
    thread.join()


DOCUMENTS = ["the cat sleeps", "a dog sleeps", "the red car"]
FITS = {
    name: repeating(call)
    for name, call in {
        **{kind.__name__: lambda kind=kind: fit_and_fail(kind) for kind in find_estimators()},
        "Trainer": train,
        "TfidfVectorizer": lambda: reload(TfidfVectorizer().fit(DOCUMENTS)).transform(DOCUMENTS),
        "BPETokenizer": lambda: text.BPETokenizer.train(DOCUMENTS, 260).encode("a red cat"),
        "Word2Vec": lambda: text.Word2Vec([d.split() for d in DOCUMENTS], min_count=1),
        "saved_model": lambda: reload(models.MLP(3, 2, hidden=[4])),
        "spectrogram": lambda: audio.log_mel_spectrogram(emery.ones(800), 16000),
        "PPO": lambda: learn(rl.PPO, n_steps=4, batch_size=4, n_epochs=1),
        "DQN": lambda: learn(rl.DQN, buffer_size=8, learning_starts=2, batch_size=2),
        "new_threads": compute_in_a_new_thread,
    }.items()
}

if __name__ == "__main__":
    for works, repeats in zip([STEPS, FITS], map(int, sys.argv[1:]), strict=True):
        for name, work in works.items() if repeats else ():
            print(f"{name:32}{growth(work, repeats, warm_up=repeats // 10)}", flush=True)
