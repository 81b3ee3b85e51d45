"""The normalisation kernels on random shapes and hard data, against NumPy in float64."""

import numpy as np
import pytest

import emery
from emery import nn
from emery.nn import functional as F
from tests.test_ops import assert_same

pytestmark = pytest.mark.kernels


def apply(kind, x, weight, bias):
    if kind == "batch":
        return F.batch_norm(x, None, None, weight, bias, training=True)
    if kind == "layer":
        return F.layer_norm(x.mT, weight.shape, weight, bias).mT
    return F.group_norm(x, 2, weight, bias)


def reference(kind, *arrays):
    """The result for an (N, C, L) input, and the gradients of input, weight and bias."""
    x, weight, bias, grad = (array.astype(np.float64) for array in arrays)

    def mean(terms):
        if kind == "group":
            means = terms.reshape(len(x), 2, -1).mean(2, keepdims=True)
            return means.repeat(x.shape[1] // 2, 1)
        return terms.mean((0, 2) if kind == "batch" else 1, keepdims=True)

    scale = (mean((x - mean(x)) ** 2) + 1e-5) ** -0.5
    standard, weighted = (x - mean(x)) * scale, grad * weight[:, None]
    return [
        standard * weight[:, None] + bias[:, None],
        scale * (weighted - mean(weighted) - standard * mean(weighted * standard)),
        (grad * standard).sum((0, 2)),
        grad.sum((0, 2)),
    ]


def check(kind, x, rng, run=lambda function: [function()]):
    others = [rng.standard_normal(shape) for shape in (x.shape[1], x.shape[1], x.shape)]
    arrays = [array.astype(np.float32) for array in (x, *others)]

    def results():
        inputs = [emery.from_numpy(array).requires_grad_() for array in arrays[:3]]
        y = apply(kind, *inputs)
        # The product's gradient is a temporary, which the norm overwrites.
        return [y, *emery.autograd.grad((y * emery.from_numpy(arrays[3])).sum(), inputs)]

    first, *repeats = run(results)
    assert_same(first, [emery.tensor(a).float() for a in reference(kind, *arrays)])
    for repeat in repeats:
        assert_same(repeat, first, tolerance=0)


kinds = pytest.mark.parametrize("kind", ["batch", "group", "layer"])


@kinds
@pytest.mark.parametrize("offset", [0, 2, 1e3, -1e6])
def test_random_shapes_at_any_distance_from_the_origin(kind, offset):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(5, 40), 2 * rng.integers(5, 30), rng.choice([1, 2, 15, 16, 49, 130])
        check(kind, offset + rng.standard_normal(shape), rng)


@kinds
@pytest.mark.parametrize("shape", [(40, 38, 800), (300, 1100, 3), (3, 8, 40_001), (70_000, 10, 1)])
def test_large_inputs_give_the_same_bits_at_any_thread_count(kind, shape, at_thread_counts):
    rng = np.random.default_rng(1)
    check(kind, 5 + rng.standard_normal(shape), rng, at_thread_counts)


@kinds
def test_an_outlier_anywhere_is_harmless(kind):
    rng = np.random.default_rng(2)
    x = 1000 + rng.standard_normal((4, 400, 100))
    channel = np.arange(400)
    x[channel % 4, channel, channel // 4] = 0
    check(kind, x, rng)


def test_channels_last_input_keeps_its_layout():
    rng = np.random.default_rng(3)
    x = rng.standard_normal((5, 33, 12)).transpose(0, 2, 1)
    check("batch", x, rng)
    assert nn.BatchNorm1d(12)(emery.from_numpy(x).float()).stride(1) == 1


def test_layer_norm_far_from_the_origin():
    result = F.layer_norm(emery.tensor([2000.0, 2001, 2002, 2003]), [4])
    assert result.tolist() == pytest.approx([-1.3416, -0.4472, 0.4472, 1.3416], abs=1e-4)


@kinds
def test_constant_input_gives_the_bias_and_nan_stays_in_its_set(kind):
    for length in (1, 7, 33):
        x = emery.full((6, 4, length), 14.62)
        x[5, 3, -1] = np.nan
        y = apply(kind, x, emery.ones(4), emery.zeros(4)).numpy()
        assert np.isnan(y).sum() == {"batch": 6 * length, "group": 2 * length, "layer": 4}[kind]
        assert np.nanmax(np.abs(y)) < 1e-6


def test_backward_leaves_a_gradient_that_others_can_see():
    x, seed = emery.randn(4, 8, requires_grad=True), emery.randn(4, 8)
    y, kept = F.layer_norm(x, [8]), seed.clone()
    y.retain_grad()
    y.backward(seed)
    assert emery.equal(seed, kept)
    assert emery.equal(y.grad, kept)


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.BatchNorm1d(3, momentum=None),
        lambda nn: nn.BatchNorm1d(3, affine=False, track_running_stats=False),
        lambda nn: nn.InstanceNorm1d(3, affine=True, track_running_stats=True),
    ],
)
def test_training_then_evaluation_follows_torch(torch, build):
    batches = np.random.default_rng(4).normal(3, 2, (4, 5, 3, 7))

    def run(lib):
        layer = build(lib.nn).double()
        outputs = [layer.train(i < 3)(lib.tensor(batch)) for i, batch in enumerate(batches)]
        return [*outputs, *layer.state_dict().values()]

    assert_same(run(emery), run(torch))


def test_wrong_rank_is_named():
    with pytest.raises(ValueError, match=r"BatchNorm2d.*\(2, 3\)"):
        nn.BatchNorm2d(3)(emery.ones(2, 3))
