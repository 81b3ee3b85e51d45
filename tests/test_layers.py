"""Compares each layer with PyTorch's, given the same weights. A new layer needs one row."""

import copy
import pickle

import numpy as np
import pytest

import emery
from emery import nn
from tests.test_ops import assert_same, weighted_sum

from .op_table.other_losses import signs
from .op_table.spec import SIZES, between, index, real

IMAGES, SIGNALS, MATRIX = [real("bchw")], [real("bcw")], [real("mk")]
WORDS, FRACTIONS = [index("mk", "n")], [between("mk", 0.1, 0.9)] * 2
SCORES = [real("mn"), index("m", "n")]

# The inputs, and an expression in `nn` and `lib` that builds the layer.
LAYERS = [
    (MATRIX, "nn.Identity(3, unused=True)"),
    (MATRIX, "nn.Linear(4, 3)"),
    (MATRIX, "nn.Linear(4, 3, bias=False)"),
    ([real("mk"), real("mn")], "nn.Bilinear(4, 5, 2)"),
    (IMAGES, "nn.Flatten()"),
    (IMAGES, "nn.Unflatten(1, (2, -1))"),
    (MATRIX, "nn.ReLU()"),
    (MATRIX, "nn.ELU(0.5)"),
    (MATRIX, "nn.GELU()"),
    (MATRIX, "nn.GELU('tanh')"),
    (MATRIX, "nn.GLU()"),
    (MATRIX, "nn.SELU()"),
    (MATRIX, "nn.Hardtanh(-0.5, 2.0)"),
    (MATRIX, "nn.LeakyReLU(0.2)"),
    (MATRIX, "nn.LogSigmoid()"),
    (MATRIX, "nn.Mish()"),
    (MATRIX, "nn.PReLU(4)"),
    (MATRIX, "nn.ReLU6()"),
    (MATRIX, "nn.SiLU()"),
    (MATRIX, "nn.Sigmoid()"),
    (MATRIX, "nn.Softplus(2.0)"),
    (MATRIX, "nn.Tanh()"),
    (MATRIX, "nn.LayerNorm(4)"),
    (MATRIX, "nn.Softmax(0)"),
    (MATRIX, "nn.LogSoftmax(dim=1)"),
    (MATRIX, "nn.Dropout(0.3).eval()"),
    (MATRIX, "nn.Sequential(nn.Linear(4, 6), nn.Sequential(nn.ReLU(True), nn.Linear(6, 2)))"),
    (SIGNALS, "nn.Conv1d(4, 6, 3, stride=2, padding=1, groups=2)"),
    (SIGNALS, "nn.Conv1d(4, 2, 4, padding='same', padding_mode='circular')"),
    (IMAGES, "nn.Conv2d(4, 3, 3, bias=False)"),
    (IMAGES, "nn.Conv2d(4, 3, (3, 2), padding='same', dilation=2)"),
    (IMAGES, "nn.Conv2d(4, 3, 2, padding='valid')"),
    (IMAGES, "nn.Conv2d(4, 3, 3, padding=(1, 2), padding_mode='reflect')"),
    (SIGNALS, "nn.ConvTranspose1d(4, 2, 3, 2, 1, 1)"),
    (IMAGES, "nn.ConvTranspose2d(4, 6, 3, 2, 1, (1, 0), groups=2, dilation=2)"),
    (SIGNALS, "nn.MaxPool1d(2, ceil_mode=True)"),
    (IMAGES, "nn.MaxPool2d(3, 2, 1, return_indices=True)"),
    (SIGNALS, "nn.AvgPool1d(3, 2, 1, count_include_pad=False)"),
    (IMAGES, "nn.AvgPool2d((2, 3), divisor_override=2)"),
    (SIGNALS, "nn.AdaptiveMaxPool1d(3, return_indices=True)"),
    (IMAGES, "nn.AdaptiveMaxPool2d((None, 2))"),
    (SIGNALS, "nn.AdaptiveAvgPool1d(1)"),
    (IMAGES, "nn.AdaptiveAvgPool2d((4, 3))"),
    (MATRIX, "nn.ELU(0.5)"),
    (MATRIX, "nn.GELU()"),
    (MATRIX, "nn.GELU('tanh')"),
    (MATRIX, "nn.GLU()"),
    (MATRIX, "nn.Hardtanh(-2, 0.5)"),
    (MATRIX, "nn.LeakyReLU(0.2)"),
    (MATRIX, "nn.LogSigmoid()"),
    (MATRIX, "nn.Mish()"),
    (MATRIX, "nn.PReLU(4, 0.1)"),
    (MATRIX, "nn.ReLU6()"),
    (MATRIX, "nn.SELU()"),
    (MATRIX, "nn.SiLU()"),
    (MATRIX, "nn.Sigmoid()"),
    (MATRIX, "nn.Softplus(2.0)"),
    (MATRIX, "nn.Tanh()"),
    (MATRIX, "nn.Sequential(nn.Linear(4, 6), nn.LeakyReLU(inplace=True))"),
    (MATRIX, "nn.BatchNorm1d(4, bias=False)"),
    (IMAGES, "nn.BatchNorm2d(4, 0.01, 0.3)"),
    (IMAGES, "nn.BatchNorm2d(4).eval()"),
    ([real("cw")], "nn.InstanceNorm1d(4)"),
    (IMAGES, "nn.InstanceNorm2d(4, affine=True, track_running_stats=True)"),
    (IMAGES, "nn.GroupNorm(2, 4)"),
    (IMAGES, "nn.LayerNorm([6, 7], bias=False)"),
    (MATRIX, "nn.LayerNorm(4, elementwise_affine=False)"),
    (MATRIX, "nn.RMSNorm(4)"),
    (WORDS, "nn.Embedding(5, 3, padding_idx=-1, max_norm=1.0, scale_grad_by_freq=True)"),
    (WORDS, "nn.EmbeddingBag(5, 3, mode='max', padding_idx=0)"),
    (SIGNALS, "nn.Dropout1d(0.0)"),
    (IMAGES, "nn.Dropout2d(inplace=True).eval()"),
    (SIGNALS, "nn.ConstantPad1d((2, -1), 3.5)"),
    (IMAGES, "nn.ConstantPad2d(1, 2)"),
    (IMAGES, "nn.ZeroPad2d((1, 0, 2, 3))"),
    (IMAGES, "nn.ReflectionPad2d((3, -1, 0, 2))"),
    (IMAGES, "nn.ReplicationPad2d(2)"),
    (IMAGES, "nn.Upsample(scale_factor=(2, 3), mode='bilinear', align_corners=True)"),
    (SIGNALS, "nn.Upsample(5)"),
    (IMAGES, "nn.PixelShuffle(2)"),
    (MATRIX * 2, "nn.CosineSimilarity(0)"),
    (MATRIX * 2, "nn.PairwiseDistance(1.0, keepdim=True)"),
    (MATRIX * 2, "nn.L1Loss(reduction='sum')"),
    (MATRIX * 2, "nn.SmoothL1Loss(beta=2.0)"),
    (MATRIX * 2, "nn.HuberLoss('none', 0.5)"),
    (FRACTIONS, "nn.BCELoss(lib.arange(4.0))"),
    (FRACTIONS, "nn.BCEWithLogitsLoss(lib.arange(4.0), pos_weight=lib.full([4], 3.0))"),
    (FRACTIONS, "nn.KLDivLoss(reduction='batchmean', log_target=True)"),
    (MATRIX + FRACTIONS, "nn.GaussianNLLLoss(full=True, eps=0.5)"),
    (FRACTIONS, "nn.PoissonNLLLoss(False, eps=0.1)"),
    (SCORES, "nn.MultiMarginLoss(2, 0.5, lib.arange(5.0))"),
    ([*MATRIX, *MATRIX, signs("mk")], "nn.MarginRankingLoss(0.5)"),
    (MATRIX * 3, "nn.TripletMarginLoss(2.0, 1.0, swap=True)"),
    ([*MATRIX, *MATRIX, signs("m")], "nn.CosineEmbeddingLoss(-0.5)"),
    ([*MATRIX, signs("mk")], "nn.HingeEmbeddingLoss(2.0)"),
    (MATRIX * 2, "nn.MSELoss(reduction='sum')"),
    (SCORES, "nn.NLLLoss(ignore_index=1, reduction='none')"),
    (SCORES, "nn.CrossEntropyLoss(lib.arange(1.0, 6.0), label_smoothing=0.1)"),
]
layers = pytest.mark.parametrize(("inputs", "source"), LAYERS, ids=[row[1] for row in LAYERS])


def build(lib, source):
    return eval(source, {"nn": lib.nn, "lib": lib})


def results(lib, layer, inputs):
    """The outputs, the gradients of the inputs and parameters, and the state afterwards."""
    rng = np.random.default_rng(0)
    tensors = [
        lib.tensor(spec.make(rng, SIZES["small"], "float64"), requires_grad=spec.differentiable)
        for spec in inputs
    ]
    output = layer(*tensors)
    outputs = output if isinstance(output, tuple) else [output]
    variables = [x for x in (*tensors, *layer.parameters()) if x.requires_grad]
    grads = lib.autograd.grad(weighted_sum(lib, outputs), variables)
    return [*outputs, *grads, *layer.state_dict().values()]


@layers
def test_layer_matches_torch(torch, inputs, source):
    ours, theirs = build(emery, source).double(), build(torch, source).double()
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({key: emery.tensor(x.numpy()) for key, x in theirs.state_dict().items()})
    assert_same(results(emery, ours, inputs), results(torch, theirs, inputs))


@layers
def test_copies_behave_alike(inputs, source):
    layer = build(emery, source).double()
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_same(results(emery, twin, inputs), results(emery, copy.deepcopy(layer), inputs), 0)


def test_every_layer_has_a_row():
    containers = set(
        "DataParallel Module ModuleDict ModuleList ParameterDict ParameterList".split()
    )
    with_their_own_tests = ("attention", "rnn", "transformer")
    names = {
        name
        for name, x in vars(nn).items()
        if isinstance(x, type)
        and issubclass(x, nn.Module)
        and not x.__module__.endswith(with_their_own_tests)
    }
    assert {name for name in names if f"nn.{name}(" not in str(LAYERS)} == containers


@pytest.mark.parametrize(
    "source",
    ["nn.Linear(50, 900)", "nn.Conv2d(6, 900, 3, groups=2)", "nn.ConvTranspose1d(9, 900, 4)"],
)
def test_initial_weights_span_torchs_range(torch, source):
    torch.manual_seed(0)
    pairs = zip(build(emery, source).parameters(), build(torch, source).parameters(), strict=True)
    for ours, theirs in pairs:
        assert ours.abs().max().item() == pytest.approx(theirs.abs().max().item(), rel=0.02)


@pytest.mark.parametrize(
    "source",
    [
        "nn.Conv2d(4, 3, 3, groups=2)",
        "nn.Conv2d(4, 3, 3, stride=2, padding='same')",
        "nn.Conv2d(4, 3, 3, padding='full')",
        "nn.ConvTranspose2d(4, 3, 3, padding_mode='reflect')",
        "nn.Dropout(1.5)",
        "nn.GroupNorm(3, 4)",
        "nn.TripletMarginLoss(0)",
    ],
)
def test_bad_settings_are_refused_at_once(source):
    with pytest.raises(ValueError, match=source[3 : source.index("(")]):
        build(emery, source)


def test_transposed_convolution_reaches_a_given_size():
    layer, x = nn.ConvTranspose2d(np.int64(1), 1, np.int64(3), 2), emery.ones(1, 1, 4, 4)
    assert layer(x, output_size=(10, 9)).shape == (1, 1, 10, 9)
    with pytest.raises(ValueError, match="from 9 to 10"):
        layer(x, output_size=(11, 9))


def test_dropout_keeps_the_mean_and_masks_the_gradient_alike():
    x = emery.ones(20_000, requires_grad=True)
    y = nn.Dropout(0.25, inplace=True)(x * 1)
    y.sum().backward()
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert emery.equal(x.grad, y)
