"""Short habits of PyTorch programs, each run under both libraries."""

import copy
import importlib
import warnings

import numpy as np
import pytest

import emery
from tests.test_ops import assert_same


def gradient(function, x):
    function(x.requires_grad_()).sum().backward()
    return x.grad


def retained_across_a_reshape(lib, x):
    y = x.requires_grad_() * 2
    y.retain_grad()
    y.unsqueeze_(0).square().sum().backward()
    return y.grad.view(-1)


def shared_gradient(lib, x):
    x._grad = x * 2
    kept = x.grad
    del x.grad
    assert x.grad is None
    return kept


def function_with_keywords(lib, x):
    class Reverse(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale=1):
            ctx.scale = scale
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return -ctx.scale * grad, None

    return gradient(lambda x: Reverse.apply(x, scale=3), x)


def hand_written_module(lib, x):
    class Model(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self._hooks = []
            self.table = lib.nn.ParameterDict({"b": x[0], "a": x[1]})
            self.kept, self.unsaved = lib.nn.Buffer(x[2]), lib.nn.Buffer(x, persistent=False)
            self.loose = x

        def _apply(self, fn):
            self.loose = fn(self.loose)
            return super()._apply(fn)

        def forward(self, x):
            return x * self.table["a"] + self.unsaved + self.loose

    model = lib.nn.DataParallel(Model()).float()
    vector = lib.nn.utils.parameters_to_vector(model.parameters())
    lib.nn.utils.vector_to_parameters(vector * 2, model.parameters())
    assert list(model.state_dict()) == ["module.kept", "module.table.a", "module.table.b"]
    return model(x.float())


def children_in_reverse(lib, x):
    class Model(lib.nn.Sequential):
        def __setstate__(self, state):
            super().__setstate__(state)

    for _, child in reversed(copy.deepcopy(Model(lib.nn.ReLU(), lib.nn.Tanh()))._modules.items()):
        x = child(x) - 0.5
    return x


IDIOMS = {
    "children in reverse": children_in_reverse,
    "square of a mask": lambda lib, x: (x > 0) ** 2,
    "counts by keyword": lambda lib, x: lib.tile(x.repeat(repeats=(1, 2)), dims=(2, 1)),
    "diagonals elsewhere": lambda lib, x: x.diag_embed(1, dim1=2, dim2=0),
    "Tensor of a tensor": lambda lib, x: lib.Tensor(x).unsqueeze_(0).sum(1) + x.sum(0)[0],
    "hand-written module": hand_written_module,
    "resize": lambda lib, x: x.resize_(20).resize_as_(lib.empty(2, 3)),
    "quantile of a normal": lambda lib, x: lib.distributions.Normal(x, 2).icdf(x.sigmoid()),
    "jacobian": lambda lib, x: lib.autograd.functional.jacobian(lambda a, b: a @ b, (x, x.T))[1],
    "hessian": lambda lib, x: lib.autograd.functional.hessian(lambda a: a.sin().prod(), x),
    "list of index lists": lambda lib, x: x[[[0, 1], [1, 2]]],
    "list of slices": lambda lib, x: x[[slice(1, None), None, 0]],
    "list of index tensors": lambda lib, x: x[[lib.arange(3), lib.arange(3)]],
    "unique rows": lambda lib, x: (x > 0).long().repeat(2, 1).unique(dim=0),
    "unique columns": lambda lib, x: (x > 0).long().unique(dim=1),
    "contiguous clone": lambda lib, x: x.T.clone(memory_format=lib.contiguous_format).view(-1),
    "contiguous factory": lambda lib, x: lib.ones_like(
        x.T, memory_format=lib.contiguous_format
    ).view(-1),
    "contiguous cast": lambda lib, x: x.T.to(lib.float, memory_format=lib.contiguous_format).view(
        -1
    ),
    "view of a masked transpose": lambda lib, x: x.T.masked_fill(x.T > 0, 0).view(-1),
    "factor second": lambda lib, x: x.clone().add_(-0.1, x).sub(2, x).addcmul_(0.5, x, x),
    "scaled index_add": lambda lib, x: x.index_add(0, lib.tensor([0, 0, 1]), x, alpha=2),
    "max of other": lambda lib, x: lib.max(x, other=-x) - lib.min(x, other=-x),
    "NumPy section count": lambda lib, x: x.tensor_split(np.int64(2))[0],
    "shallow copy": lambda lib, x: copy.copy(x).add_(1) - x,
    "angle at the origin": lambda lib, x: gradient(lambda x: lib.atan2(x, 2 * x), x.relu()),
    "small-order norm at zero": lambda lib, x: gradient(lambda x: x.norm(0.5), x.relu()),
    "retained gradient": retained_across_a_reshape,
    "_grad and del": shared_gradient,
    "Function keywords": function_with_keywords,
}


@pytest.mark.parametrize("name", IDIOMS)
def test_idiom_matches_torch(torch, name):
    values = np.random.default_rng(0).standard_normal((3, 4))
    with warnings.catch_warnings(action="ignore"):
        expected = IDIOMS[name](torch, torch.tensor(values))
    assert_same([IDIOMS[name](emery, emery.tensor(values))], [expected])


def test_typed_constructors_serve_as_annotations_and_defaults():
    assert isinstance(emery.ones(1), emery.FloatTensor | None)
    emery.set_default_tensor_type(emery.DoubleTensor)
    try:
        assert emery.ones(1, layout=emery.strided).dtype is emery.float64
    finally:
        emery.set_default_tensor_type("emery.FloatTensor")


@pytest.mark.parametrize(
    "path",
    "nn.parallel.DistributedDataParallel nn.modules.utils._pair distributed.is_initialized "
    "multiprocessing.Process utils.checkpoint.checkpoint "
    "jit.script utils.data.dataloader.DataLoader".split(),
)
def test_customary_deep_import(path):
    module, _, name = path.rpartition(".")
    assert callable(getattr(importlib.import_module(f"emery.{module}"), name))


def test_assert_close_names_what_differs():
    x = emery.ones(3)
    emery.testing.assert_close({"a": [x, 1.0]}, {"a": [x + 1e-6, 1.0]})
    for other, problem in ((x + 1e-3, "3 of 3"), (x[:2], "shapes"), (x.double(), "dtypes")):
        with pytest.raises(AssertionError, match=problem):
            emery.testing.assert_close(x, other)


def test_asking_for_anomaly_detection_warns():
    with pytest.warns(UserWarning, match="NaN"), emery.autograd.detect_anomaly():
        pass
