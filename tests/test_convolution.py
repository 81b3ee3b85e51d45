"""Convolution picks a method from the shape, so these shapes are drawn around each method."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import emery
import emery.nn.functional as F

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.kernels

# The largest error allowed, as a share of the result's root mean square.
TOLERANCE = {np.float32: 1e-4, np.float64: 2e-13}
RESULTS = ("output", "input gradient", "weight gradient", "bias gradient")


@dataclass(frozen=True)
class Layer:
    batch: int
    inputs: int  # Channels in each group, as are the outputs.
    outputs: int
    size: tuple[int, int]
    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (0, 0)
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1

    @property
    def output_size(self):
        axes = zip(self.size, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        return tuple((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes)

    @property
    def products(self):
        channels = self.groups * self.inputs * self.outputs
        return self.batch * channels * np.prod(self.output_size) * np.prod(self.kernel)

    def arrays(self, rng, dtype):
        """The input, weight, bias and upstream gradient."""
        outputs = self.groups * self.outputs
        shapes = [
            (self.batch, self.groups * self.inputs, *self.size),
            (outputs, self.inputs, *self.kernel),
            (outputs,),
            (self.batch, outputs, *self.output_size),
        ]
        return [rng.standard_normal(shape).astype(dtype) for shape in shapes]

    def results(self, library, arrays):
        *leaves, upstream = arrays
        leaves = [library.tensor(array, requires_grad=True) for array in leaves]
        conv2d = F.conv2d if library is emery else torch.nn.functional.conv2d
        output = conv2d(*leaves, self.stride, self.padding, self.dilation, self.groups)
        output.backward(library.tensor(upstream))
        return [output.detach().numpy(), *(leaf.grad.numpy() for leaf in leaves)]

    def expected(self, arrays):
        return self.results(torch, [array.astype(np.float64) for array in arrays])


# A tuple is an inclusive range and a list gives choices. Ranges cross the sizes at which another
# method becomes cheaper, and at which channels, cells and sums are cut into parts.
DEFAULTS = {"batch": (1, 12), "inputs": (1, 70), "outputs": (1, 70), "groups": [1], "size": (1, 30)}
DEFAULTS |= {"kernel": [3], "stride": [1], "padding": (0, 2), "dilation": [1]}
FAMILIES = {
    "3x3": {},
    "5x5": {"kernel": [5], "padding": (0, 4)},
    "3x3 stride 2": {"stride": [2]},
    "4x4 stride 2": {"kernel": [4], "stride": [2]},
    "5x5 stride 2": {"kernel": [5], "stride": [2]},
    "dilated": {"dilation": (1, 13), "padding": (0, 13)},
    "1x1": {"kernel": [1], "padding": [0], "size": (1, 45), "outputs": (1, 200), "groups": [1, 2]},
    "first layer": {"inputs": (1, 4), "kernel": (1, 7), "stride": (1, 2), "size": (1, 70)},
    "last layer": {"outputs": (1, 4), "batch": (1, 40), "kernel": (1, 5)},
    "depthwise": {"inputs": [1], "outputs": (1, 3), "groups": (1, 40), "stride": (1, 2)},
    "one plane": {"inputs": [1], "outputs": (1, 2), "groups": (1, 3), "batch": (1, 2)}
    | {"size": (1, 200), "kernel": (1, 8), "padding": (0, 9), "dilation": [1, 1, 1, 3]},
    "patches": {"inputs": (1, 4), "size": (16, 80), "kernel": [4, 16], "stride": [4, 16]},
    "covering": {"size": [3], "padding": [0], "groups": [1, 1, 2]},
    "covering an axis": {"size": [4, 4, 5, 40], "kernel": [4], "padding": [0, 0, 0, 1]}
    | {"inputs": (1, 5), "stride": [1, 1, 2], "dilation": [1, 1, 1, 2]},
    "long filter": {"rows": False, "inputs": (1, 2), "size": (300, 4000), "kernel": (20, 300)}
    | {"stride": [1, 3, 16, 128], "padding": (0, 150), "dilation": [1, 1, 2]},
    "grouped": {"inputs": (1, 34), "outputs": (1, 34), "groups": (2, 18), "size": (1, 14)},
    "wide": {"inputs": (100, 600), "outputs": (100, 600), "batch": (1, 3), "size": (1, 9)},
    "tiny images": {"batch": (1, 300), "size": (1, 5), "kernel": (1, 7), "padding": (0, 3)},
    "large image": {"batch": [1], "inputs": (1, 24), "outputs": (1, 24), "size": (60, 600)},
    "sequence": {"rows": False, "size": (1, 3000), "kernel": [3, 5, 9], "dilation": [1, 4, 200]},
    "anything": {"kernel": (1, 9), "stride": (1, 7), "padding": (0, 12), "dilation": (1, 5)},
}


def draw_layers(rng, family, count):
    ranges = DEFAULTS | FAMILIES[family]

    def draw(name):
        values = ranges[name]
        if isinstance(values, list):
            return int(rng.choice(values))
        return int(rng.integers(*values, endpoint=True))

    def pair(name, single_row=1):
        return (draw(name) if ranges.get("rows", True) else single_row, draw(name))

    while count:
        layer = Layer(
            **{name: draw(name) for name in ("batch", "inputs", "outputs", "groups")},
            **{name: pair(name) for name in ("size", "kernel", "stride", "dilation")},
            padding=pair("padding", single_row=0),
        )
        if min(layer.output_size) >= 1 and layer.products < 4e7:
            count -= 1
            yield layer


def assert_accurate(layer, arrays):
    pairs = zip(RESULTS, layer.results(emery, arrays), layer.expected(arrays), strict=True)
    for name, actual, expected in pairs:
        # A result of few elements, or one that is mostly padding, may be small by chance.
        scale = max(np.sqrt(np.mean(expected**2)), 1)
        bound = TOLERANCE[arrays[0].dtype.type] * scale
        assert actual.shape == expected.shape, f"{name} of {layer}"
        assert np.abs(actual - expected).max() <= bound, f"{name} of {layer}"


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_layers_match_pytorch(family, dtype):
    rng = np.random.default_rng([np.dtype(dtype).itemsize, *family.encode()])
    for layer in draw_layers(rng, family, 8):
        assert_accurate(layer, layer.arrays(rng, dtype))


@pytest.mark.parametrize("family", FAMILIES)
def test_bits_do_not_depend_on_the_thread_count(family, at_thread_counts):
    rng = np.random.default_rng(list(family.encode()))
    for layer in draw_layers(rng, family, 3):
        runs = at_thread_counts(partial(layer.results, emery, layer.arrays(rng, np.float32)))
        for name, *results in zip(RESULTS, *runs, strict=True):
            assert len({result.tobytes() for result in results}) == 1, f"{name} of {layer}"


@pytest.mark.parametrize("size", [(3, 9), (9, 4), (3, 4)])
def test_a_filter_that_covers_an_axis_has_second_derivatives_and_takes_an_empty_batch(size):
    arrays = Layer(2, 2, 3, size, (3, 4)).arrays(np.random.default_rng(0), np.float64)
    x, weight, bias = leaves = [emery.tensor(array, requires_grad=True) for array in arrays[:3]]
    assert emery.autograd.gradgradcheck(F.conv2d, leaves)
    empty = F.conv2d(x[:0], weight, bias)
    empty.sum().backward()
    assert empty.shape == (0, *arrays[3].shape[1:]) and not weight.grad.any()


WINOGRAD_LAYERS = [
    Layer(16, 32, 64, (26, 26), (3, 3)),
    Layer(2, 512, 160, (16, 16), (3, 3), padding=(1, 1)),
    Layer(8, 64, 64, (16, 16), (3, 3), padding=(2, 2), dilation=(2, 2)),
    Layer(4, 64, 64, (14, 14), (5, 5), padding=(2, 2)),
    Layer(4, 64, 64, (32, 32), (3, 3), stride=(2, 2), padding=(1, 1)),
    Layer(4, 64, 64, (32, 32), (4, 4), stride=(2, 2), padding=(1, 1)),
    Layer(4, 64, 64, (32, 32), (5, 5), stride=(2, 2), padding=(2, 2)),
    Layer(4, 64, 64, (1, 500), (1, 3), padding=(0, 1)),
]


@pytest.mark.parametrize("layer", WINOGRAD_LAYERS)
@pytest.mark.parametrize("dtype", TOLERANCE)
def test_winograd_keeps_its_error_bound(layer, dtype):
    arrays = layer.arrays(np.random.default_rng(0), dtype)
    # Inputs follow a ReLU, so the transforms must also cancel their mean.
    arrays[0] = np.maximum(arrays[0], 0)
    assert_accurate(layer, arrays)


@pytest.mark.parametrize(
    "layer",
    [
        Layer(2, 3, 4, (5, 5), (3, 3), padding=(10**6,) * 2, dilation=(10**6,) * 2),
        Layer(2, 20, 20, (9, 9), (2, 2), stride=(10**6,) * 2),
        Layer(2, 3, 4, (5, 5), (2, 2), (10**6,) * 2, (10**6,) * 2, (10**6,) * 2),
        Layer(2, 3, 4, (300, 300), (2, 2), stride=(290, 290)),
    ],
)
def test_huge_strides_and_dilations_need_no_huge_buffer(layer):
    assert_accurate(layer, layer.arrays(np.random.default_rng(0), np.float64))


@pytest.mark.parametrize(
    "layer",
    [
        Layer(4, 32, 32, (16, 16), (3, 3), padding=(1, 1), groups=2),
        Layer(4, 64, 64, (16, 16), (4, 4), stride=(2, 2), padding=(1, 1), groups=2),
        Layer(4, 20, 12, (9, 9), (2, 2), groups=2),
        Layer(4, 20, 12, (8, 8), (1, 1), groups=2),
        Layer(4, 1, 1, (9, 9), (3, 3), padding=(1, 1), groups=12),
        Layer(16, 3, 1, (9, 9), (3, 3), groups=2),
    ],
)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_nan_never_vanishes_and_stays_in_its_image_and_group(layer, value):
    arrays = layer.arrays(np.random.default_rng(0), np.float32)
    arrays[0][1, 0, 5, 6] = arrays[3][1, 0, 3, 4] = value
    actual = [~np.isfinite(result) for result in layer.results(emery, arrays)]
    for name, bad, expected in zip(RESULTS, actual, layer.expected(arrays), strict=True):
        assert not np.isfinite(expected).all(), name
        assert bad[~np.isfinite(expected)].all(), name

    output, grad_input, grad_weight, grad_bias = actual
    assert output.sum() == output[1, : layer.outputs].sum()
    assert grad_input.sum() == grad_input[1, : layer.inputs].sum()
    assert not grad_weight[layer.outputs :].any()
    assert not grad_bias[1:].any()


def test_the_callers_denormals_survive_a_convolution():
    layer = WINOGRAD_LAYERS[0]
    layer.results(emery, layer.arrays(np.random.default_rng(0), np.float32))
    assert np.float32(1e-37) * np.float32(1e-3) > 0
