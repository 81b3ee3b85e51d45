"""The edges of the softmax, loss and pooling kernels."""

import numpy as np
import pytest

import emery
from emery.nn import functional as F
from tests.test_ops import assert_same, weighted_sum

pytestmark = pytest.mark.kernels


def with_gradient(lib, function, array):
    x = lib.tensor(array, requires_grad=True)
    output = function(lib.nn.functional, x)
    outputs = output if isinstance(output, tuple) else [output]
    return [*outputs, *lib.autograd.grad(weighted_sum(lib, outputs), x)]


def compare(torch, function, array):
    assert_same(with_gradient(emery, function, array), with_gradient(torch, function, array))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("dim", [0, 1])
def test_masked_softmax_far_from_zero_at_every_length(torch, dtype, dim):
    rng = np.random.default_rng(0)
    for classes in [*range(1, 115), 50_000]:
        scores = rng.standard_normal((3, classes)) * 30 - 2000
        scores[:, 1:][rng.random((3, classes - 1)) < 0.3] = -np.inf
        scores = (scores if dim else scores.T).astype(dtype)
        compare(torch, lambda F, x: F.softmax(x, dim), scores)
        compare(torch, lambda F, x: F.log_softmax(x, dim).clamp(min=-1e3), scores)


def test_softmax_keeps_relative_accuracy_and_long_sums():
    scores = np.stack([np.linspace(-87, 0, 5000), np.zeros(5000)], 1).astype("float32")
    exact = 1 / (1 + np.exp(-scores[:, 0].astype("float64")))
    np.testing.assert_allclose(emery.tensor(scores).softmax(1)[:, 0].numpy(), exact, rtol=4e-7)
    long = emery.full((3_000_000,), -0.3)
    long[0] = 0
    assert long.softmax(0).double().sum().item() == pytest.approx(1, rel=2e-6)


def test_softmax_over_the_channels_of_images_of_many_widths(torch):
    rng = np.random.default_rng(0)
    for classes, width in [(2, 4100), (21, 517), (21, 192), (300, 70)]:
        scores = rng.standard_normal((2, classes, width)).astype("float32")
        compare(torch, lambda F, x: F.log_softmax(x, 1), scores)


@pytest.mark.parametrize("length", [1, 5, 16, 33, 101])
def test_nan_comes_out_from_every_position(length):
    x = emery.tensor(np.where(np.eye(length), np.nan, 1).astype("float32"))
    assert x.softmax(1).isnan().all()
    assert F.cross_entropy(x, emery.zeros(length).long(), reduction="none").isnan().all()
    assert F.max_pool1d(x, length).isnan().all()


@pytest.mark.parametrize("loss", [F.mse_loss, F.cross_entropy, F.nll_loss])
def test_mismatched_shapes_are_both_named(loss):
    with pytest.raises((RuntimeError, ValueError), match=r"\(3, 1\).*\(4,\)"):
        loss(emery.ones(3, 1), emery.zeros(4).long())


def test_mse_does_not_broadcast():
    with pytest.raises(RuntimeError, match=r"\(3, 1\).*\(3,\)"):
        F.mse_loss(emery.ones(3, 1), emery.ones(3))


def test_a_target_out_of_range_is_named():
    with pytest.raises(IndexError, match=r"target 7 .* 3 classes"):
        F.cross_entropy(emery.ones(2, 3), emery.tensor([0, 7]))


def test_ignoring_every_target_gives_no_gradient():
    x = emery.ones(2, 3, requires_grad=True)
    F.cross_entropy(x, emery.tensor([-100, -100]), label_smoothing=0.1).backward()
    assert not x.grad.any()


@pytest.mark.parametrize("seed", range(60))
def test_random_windows_with_ties_match_torch(torch, seed):
    rng = np.random.default_rng(seed)
    kernel, stride, dilation = (rng.integers(1, top, 2).tolist() for top in (6, 5, 4))
    window = kernel, stride, [int(rng.integers(size // 2 + 1)) for size in kernel]
    shape = rng.integers(1, 20), *rng.integers(13, [30, 130][seed % 2], 2)
    planes = rng.integers(-3, 3, shape).astype(["float32", "float64"][seed % 3 == 0])
    ceil_mode, counts_padding = (rng.random(2) < 0.5).tolist()
    size = rng.integers(1, 40, 2).tolist()
    compare(torch, lambda F, x: F.max_pool2d(x, *window, dilation, ceil_mode, True), planes)
    compare(torch, lambda F, x: F.avg_pool2d(x, *window, ceil_mode, counts_padding), planes)
    compare(torch, lambda F, x: F.adaptive_max_pool2d(x, size, True), planes)
    compare(torch, lambda F, x: F.adaptive_avg_pool2d(x, size), planes)
    # With no gradient to prepare for, maxima are found in another way.
    planes[rng.random(shape) < 0.01] = np.nan
    ours, theirs = (
        lib.nn.functional.max_pool2d(lib.tensor(planes), *window, dilation, ceil_mode).numpy()
        for lib in (emery, torch)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kernel", [3, (2, 5), 9])
def test_overlapping_windows_choose_the_first_maximum_or_the_last_nan(torch, dtype, kernel):
    choices, shares = [-np.inf, 0, 1, np.inf, np.nan], [0.8, 0.1, 0.08, 0.01, 0.01]
    planes = np.random.default_rng(0).choice(choices, (11, 14, 23), p=shares).astype(dtype)
    ours, theirs = (
        lib.nn.functional.max_pool2d(lib.tensor(planes), kernel, 1, 1, return_indices=True)
        for lib in (emery, torch)
    )
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got.numpy(), expected.numpy())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [3, 8, 21, 50])
def test_repeated_and_padded_rows_match_torch(torch, dtype, width):
    planes = np.random.default_rng(width).standard_normal((3, 7, 6, width)).astype(dtype)
    for factors in [(1, 2), (2, 2), (3, 1), (4, 0.5), (1.5, 2), (0.5, 4)]:
        compare(torch, lambda F, x, factors=factors: F.interpolate(x, None, factors), planes)
    for mode in ["constant", "reflect", "replicate", "circular"]:
        compare(torch, lambda F, x, mode=mode: F.pad(x, (2, 1, 0, 3), mode), planes)
