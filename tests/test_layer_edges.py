"""Embeddings, resampling, dropout, activations and losses, where the op table cannot reach."""

import numpy as np
import pytest

import emery
from emery import nn
from emery.nn import functional as F
from tests.test_ops import assert_same, weighted_sum

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(
    "options", [{"padding_idx": -1}, {"scale_grad_by_freq": True}, {"max_norm": 1.0}]
)
def test_embedding_options_shape_the_gradient_as_in_torch(torch, options):
    rng = np.random.default_rng(0)
    table, indices = rng.standard_normal((9, 21)), rng.integers(2, 9, (4, 10), dtype=np.int32)

    def run(lib):
        layer = lib.nn.Embedding.from_pretrained(lib.tensor(table), False, **options)
        rows = layer(lib.tensor(indices))
        weighted_sum(lib, [rows]).backward()
        return [rows, layer.weight, layer.weight.grad]

    assert_same(run(emery), run(torch))


def test_bag_gradient_is_averaged_over_a_rows_uses():
    layer = nn.EmbeddingBag(3, 1, mode="sum", scale_grad_by_freq=True, sparse=True)
    layer(emery.tensor([[2, 2], [2, 0]])).backward(emery.tensor([[3.0], [6.0]]))
    assert layer.weight.grad.flatten().tolist() == pytest.approx([6, 0, 4])


def test_table_starts_normal_but_for_its_padding_and_can_be_frozen():
    weight = nn.Embedding(200, 50, padding_idx=3).weight
    assert weight.std().item() == pytest.approx(1, abs=0.03)
    assert not weight[3].any()
    assert not nn.EmbeddingBag.from_pretrained(weight.detach(), mode="max").weight.requires_grad


@pytest.mark.parametrize(
    ("layer", "shape", "leading"),
    [
        (nn.Dropout1d, (4000, 3), 1),
        (nn.Dropout1d, (40, 100, 3), 2),
        (nn.Dropout2d, (40, 100, 2, 3), 2),
    ],
)
def test_channel_dropout_keeps_or_drops_whole_channels(layer, shape, leading):
    x = emery.ones(shape, requires_grad=True)
    y = layer(0.75, inplace=True)(x * 1)
    y.sum().backward()
    channels = y.detach().flatten(leading).numpy()
    assert (channels == channels[..., :1]).all()
    assert np.unique(channels).tolist() == [0, 4]
    assert channels.mean() == pytest.approx(1, abs=0.1)
    assert emery.equal(x.grad, y)
    assert layer(0.75).eval()(x) is x


@pytest.mark.parametrize("layer", [nn.LeakyReLU, nn.ELU, nn.SELU, nn.ReLU6])
def test_rising_activation_works_in_place_without_a_copy(layer):
    x = emery.randn(100_000, requires_grad=True) * 1
    before = emery._core.allocated_bytes()
    assert layer(inplace=True)(x) is x
    assert emery._core.allocated_bytes() - before < 10_000


@pytest.mark.parametrize("function", [F.leaky_relu_, F.elu_])
def test_falling_activation_has_the_same_gradient_in_place(function):
    x = emery.tensor([-1.0, 2.0], requires_grad=True)
    function(x * 1, -3.0).sum().backward()
    assert x.grad.tolist() == pytest.approx([-3 / (np.e if function is F.elu_ else 1), 1])


def test_activations_are_right_at_their_corners_and_far_out(torch):
    values = np.array([-1e30, -100, -1, 0, 1, 6, 100, 1e30, np.nan], np.float32)
    for name in "elu hardtanh leaky_relu logsigmoid mish relu6 selu silu softplus".split():
        results = []
        for lib in (emery, torch):
            x = lib.tensor(values, requires_grad=True)
            y = getattr(lib.nn.functional, name)(x)
            y.sum().backward()
            results.append([*y.tolist(), *x.grad.tolist()[:-1]])
        np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-30, err_msg=name)


def test_cross_entropies_stay_finite_and_accurate_at_certainty():
    targets = emery.tensor([0.0, 1.0, 0.0, 1.0])
    certain = emery.tensor([0.0, 0.0, 1.0, 1.0])
    assert F.binary_cross_entropy(certain, targets, reduction="none").tolist() == [0, 100, 100, 0]
    logits = emery.tensor([-30.0, -1e30, 1e30, 30.0], requires_grad=True)
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    losses.sum().backward()
    tiny = np.exp(-30)
    np.testing.assert_allclose(losses.tolist(), [tiny, 1e30, 1e30, tiny], rtol=1e-6)
    np.testing.assert_allclose(logits.grad.tolist(), [tiny, -1, 1, -tiny], rtol=1e-6)


def test_divergence_ignores_impossible_outcomes():
    log_probabilities, target = emery.tensor([-np.inf, -1.0]), emery.tensor([0.0, 1.0])
    assert F.kl_div(log_probabilities, target, reduction="sum").item() == 1


@pytest.mark.parametrize("name", [name for name in vars(nn) if name.endswith("Loss")])
def test_every_loss_refuses_a_mismatched_target_and_names_both_shapes(name):
    column, row = emery.ones(3, 1), emery.ones(3)
    arguments = {
        "GaussianNLLLoss": (column, row, column),
        "MarginRankingLoss": (column, column, row),
        "TripletMarginLoss": (column, column, row),
        "CosineEmbeddingLoss": (column, row, row),
        **dict.fromkeys(("CrossEntropyLoss", "MultiMarginLoss", "NLLLoss"), (row, column.long())),
    }
    with pytest.raises((RuntimeError, ValueError), match=r"(?=.*\(3, 1\))(?=.*\(3,?\))"):
        getattr(nn, name)()(*arguments.get(name, (column, row)))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_interpolation_on_random_sizes(torch, mode):
    rng = np.random.default_rng(0)
    for _ in range(60):
        planes, *sizes = (int(rng.integers(1, rng.choice([5, 20, 70]))) for _ in range(5))
        image = rng.standard_normal((1, planes, *sizes[:2]), np.float32)
        results = []
        for lib in (emery, torch):
            x = lib.tensor(image, requires_grad=True)
            y = lib.nn.functional.interpolate(x, sizes[2:], mode=mode)
            results.append([y, *lib.autograd.grad(weighted_sum(lib, [y]), x)])
        assert_same(*results)


def test_resampling_does_not_spread_an_infinity():
    image = np.arange(400, dtype=np.float32).reshape(1, 1, 20, 20)
    image[..., 1, 0] = np.inf
    x = emery.tensor(image)
    np.testing.assert_array_equal(F.interpolate(x, None, 2), image.repeat(2, 2).repeat(2, 3))
    np.testing.assert_array_equal(F.pad(x, (2, 2, 2, 2))[0, 0], np.pad(image[0, 0], 2))


@pytest.mark.parametrize(("inputs", "outputs"), [(21, 57), (20, 100), (40, 120), (400, 80)])
def test_antialiasing_where_a_band_ends_on_an_input(torch, inputs, outputs):
    """There the cubic's other weights are zero, though its neighbours' are not."""
    image = np.random.default_rng(0).standard_normal((1, 2, inputs, inputs))
    ours, theirs = (
        lib.nn.functional.interpolate(lib.tensor(image), outputs, mode="bicubic", antialias=True)
        for lib in (emery, torch)
    )
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-12)


def test_antialiasing_leaves_an_axis_that_keeps_its_length():
    x = emery.rand(1, 2, 5, 7)
    np.testing.assert_array_equal(F.interpolate(x, None, 1.1, "bicubic", antialias=True), x)
