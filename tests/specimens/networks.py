"""Ready models, tensors and plain values, and the state of training."""

import shutil
import tempfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import emery
from emery import models, nn, optim
from emery._bunch import Bunch
from emery.training import Trainer
from tests.specimens import Specimen, scattered

ROWS = emery.tensor(scattered(4, 3), dtype=emery.float32)
IMAGES = emery.tensor(scattered(2, 1, 4, 4) / 4.2, dtype=emery.float32)
IDS = emery.tensor([[1, 4, 2], [3, 2, 0]])


def _step(model, output):
    (output[0] if isinstance(output, tuple) else output).sum().backward()
    optim.Adam(model.parameters()).step()


def _model(make, *inputs, recorded=None, others=()):
    """Its weights may have been saved in a narrow type, to keep the file small."""
    return Specimen(
        lambda: make().eval(),
        recorded or {"forward": lambda model: model.float()(*inputs)},
        (*others, lambda model: _step(model, model.train()(*inputs))),
    )


def _tensors():
    dtypes = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()
    weight = nn.Parameter(ROWS.t())
    return [*(ROWS[0].to(getattr(emery, name)) for name in dtypes), weight, weight, weight.detach()]


def _values():
    return [
        [None, True, -(10**30), float("inf"), 1 + 2j, "é", b"\0", bytearray(b"a"), slice(1, 2)],
        [range(3), {1}, frozenset([2]), OrderedDict(b=1, a=2), Counter(a=2), Bunch(a=(1,))],
        [emery.float16, emery.Size([2]), emery.device("cpu"), np.dtype("<U3"), np.float32, np.exp],
    ]


def _arrays():
    return [
        np.array(["ab", "c"]),
        np.array(["ab", 1, None], object),
        np.array(["ab"], "T"),
        np.array([1, 2], ">i2"),
        np.array([3], "m8[ns]"),
        np.ma.masked_equal([1, 2], 2),
        np.float32(0.5),
        pd.Index(["a", "b"]),
        sparse.csr_matrix(np.eye(2)),
        sparse.csc_array(np.tri(2)),
    ]


def _draws(generators):
    return [emery.rand(2, generator=generators[0]), generators[1].rand(2)]


def _network():
    return nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Linear(2, 1))


def _outputs_with(state):
    (network := _network()).load_state_dict(state)
    return network.eval()(ROWS)


def _descend(kind, state=None):
    """Two steps, after those that `state` has been through."""
    weight = nn.Parameter(ROWS[0].clone())
    optimizer = kind([weight], lr=0.1, **({"momentum": 0.9} if kind is optim.SGD else {}))
    schedule = optim.lr_scheduler.StepLR(optimizer, 3)
    if state:
        optimizer.load_state_dict(state["optimizer"])
        schedule.load_state_dict(state["schedule"])
    for _ in range(2):
        weight.grad = weight.detach().cos()
        optimizer.step()
        schedule.step()
    return weight, {"optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}


def _optimizer(kind):
    return Specimen(lambda: _descend(kind)[1], {"step": lambda state: _descend(kind, state)[0]})


class _Stop(Exception):
    pass


def _train(checkpoint, steps):
    """Stops after so many steps, if the run has not ended by then."""
    left = iter(range(steps))

    def loss(outputs, targets):
        if next(left, None) is None:
            raise _Stop
        return nn.functional.mse_loss(outputs, targets)

    model = nn.Linear(3, 1)
    options = {"checkpoint": checkpoint, "checkpoint_every": 1, "progress": False}
    trainer = Trainer(model, loss, epochs=2, batch_size=2, **options)
    try:
        trainer.fit((ROWS, ROWS[:, :1]))
    except _Stop:
        return None
    return model


def _resume(path, steps):
    with tempfile.TemporaryDirectory() as folder:
        return _train(shutil.copy(path, Path(folder)), steps)


def _open_checkpoint(path):
    _resume(path, steps=0)
    return path


_TRANSFORMER = {"width": 4, "heads": 2, "layers": 1}
_CODER = {"image_shape": (1, 4, 4), "code_size": 2, "channels": (2,), "hidden": (3,)}

SPECIMENS = {
    "Autoencoder": _model(lambda: models.Autoencoder(**_CODER), IMAGES),
    "CNN": _model(lambda: models.CNN((1, 4, 4), 2, (2,), (3,)), IMAGES),
    "GPT": _model(
        lambda: models.GPT(5, 4, **_TRANSFORMER), IDS, others=[lambda gpt: gpt.generate(IDS, 3)]
    ),
    "GaussianHead": _model(lambda: models.GaussianHead(3), ROWS),
    "MLP": _model(lambda: models.MLP(3, 2, (4,)), ROWS),
    "ResNet": _model(lambda: models.ResNet((1,), 2, in_channels=1).half(), IMAGES),
    "Seq2Seq": _model(
        lambda: models.Seq2Seq(5, 5, hidden=4, **_TRANSFORMER),
        IDS,
        IDS,
        others=[lambda model: model.generate(IDS, 1, 2, max_length=3, beam_size=2)],
    ),
    "SequenceClassifier": _model(lambda: models.SequenceClassifier(5, 2, 2, 2), IDS),
    "VAE": _model(
        lambda: models.VAE(**_CODER),
        IMAGES,
        recorded={"reconstruct": lambda vae: vae.reconstruct(IMAGES)},
    ),
    "Ensemble": Specimen(
        lambda: models.Ensemble([models.MLP(3, 2, ()), models.MLP(3, 2, ())]),
        {"classify": lambda ensemble: ensemble.classify(ROWS)},
    ),
    "tensors": Specimen(
        _tensors, {"values": list, "dtypes": lambda tensors: [str(t.dtype) for t in tensors]}
    ),
    "values": Specimen(
        _values, {"text": lambda rows: repr(rows[0]), "equal": lambda rows: rows == _values()}
    ),
    "arrays": Specimen(_arrays, {"values": list}),
    "generators": Specimen(
        lambda: [emery.Generator().manual_seed(1), np.random.RandomState(1)], {"draws": _draws}
    ),
    "state_dict": Specimen(lambda: _network().state_dict(), {"forward": _outputs_with}),
    **{
        f"optimizer-{kind.__name__}": _optimizer(kind)
        for kind in (optim.Adam, optim.RMSprop, optim.SGD)
    },
    "checkpoint": Specimen(
        lambda: None,
        {"weights": lambda path: list(_resume(path, steps=1).parameters())},
        save=lambda _, path: _train(path, steps=3),
        load=_open_checkpoint,
    ),
}
