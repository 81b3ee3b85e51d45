"""MultiheadAttention and the Transformer layers, against PyTorch's with the same weights."""

import numpy as np
import pytest

import emery

pytestmark = pytest.mark.filterwarnings(
    "ignore:enable_nested_tensor", "ignore:Support for mismatch"
)

WIDTH, HEADS, BATCH, TARGETS, SOURCES = 12, 3, 2, 5, 7


def twins(torch, build, rng):
    """The module from each library, in float64, with the same random weights."""
    ours, theirs = build(emery.nn).double(), build(torch.nn).double()
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    state = {name: rng.normal(0, 0.3, value.shape) for name, value in theirs.state_dict().items()}
    for lib, module in ((emery, ours), (torch, theirs)):
        module.load_state_dict({name: lib.tensor(value) for name, value in state.items()})
    return ours, theirs


def run(lib, module, inputs, options):
    """The outputs and all gradients. Inputs that are one array become one tensor."""
    tensors = {id(array): lib.tensor(array, requires_grad=True) for array in inputs}
    options = {k: lib.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    outputs = module(*(tensors[id(array)] for array in inputs), **options)
    outputs = (
        [each for each in outputs if each is not None] if type(outputs) is tuple else [outputs]
    )
    sum(each.sin().sum() for each in outputs).backward()
    grads = [each.grad for each in (*tensors.values(), *module.parameters())]
    return [each.detach().numpy() for each in (*outputs, *grads)]


def compare(torch, build, rng, inputs, options):
    ours, theirs = twins(torch, build, rng)
    results = run(emery, ours, inputs, options), run(torch, theirs, inputs, options)
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-10, strict=True)


def sequence(rng, length, width, layout):
    shapes = {"first": (BATCH, length), "second": (length, BATCH), "none": (length,)}
    return rng.standard_normal((*shapes[layout], width))


def mask(rng, *shape):
    """None, or a bool or float mask that leaves the first key visible."""
    hidden = (rng.random(shape) < 0.3) & (np.arange(shape[-1]) > 0)
    return [None, hidden, np.where(hidden, -np.inf, rng.standard_normal(shape))][rng.integers(3)]


def padding(rng, length, layout):
    return mask(rng, length) if layout == "none" else mask(rng, BATCH, length)


def flags(rng, *names):
    return {name: bool(rng.integers(2)) for name in names}


@pytest.mark.parametrize("seed", range(80))
def test_multihead_attention_matches_torch(torch, seed):
    rng = np.random.default_rng(seed)
    layout = ["first", "second", "none"][seed % 3]
    settings = flags(rng, "bias", "add_bias_kv", "add_zero_attn")
    settings["batch_first"] = layout == "first" or (layout == "none" and seed % 2 == 0)
    inputs, keys = [sequence(rng, TARGETS, WIDTH, layout)] * 3, TARGETS
    if seed % 4 < 2:
        widths, keys = [(WIDTH, WIDTH), (4, 9)][seed % 4], SOURCES
        settings["kdim"], settings["vdim"] = widths
        inputs[1:] = [sequence(rng, keys, width, layout) for width in widths]
    options = flags(rng, "need_weights", "average_attn_weights", "is_causal")
    options["key_padding_mask"] = padding(rng, keys, layout)
    if options["is_causal"]:
        options["attn_mask"] = np.arange(keys) > np.arange(TARGETS)[:, None]
    else:
        heads = [(), (HEADS if layout == "none" else BATCH * HEADS,)][rng.integers(2)]
        options["attn_mask"] = mask(rng, *heads, TARGETS, keys)
    compare(torch, lambda nn: nn.MultiheadAttention(WIDTH, HEADS, **settings), rng, inputs, options)


@pytest.mark.parametrize("seed", range(18))
def test_transformer_matches_torch(torch, seed):
    rng = np.random.default_rng(seed)
    layout = ["first", "second", "none"][seed % 3]
    settings = {**flags(rng, "bias", "norm_first"), "batch_first": layout == "first"}
    choice = rng.integers(3)

    def build(nn):
        activation = ["relu", "gelu", nn.functional.silu][choice]
        return nn.Transformer(
            WIDTH, HEADS, 2, 2, 20, 0, activation, layer_norm_eps=0.01, **settings
        )

    options = {
        "src_mask": mask(rng, SOURCES, SOURCES),
        "tgt_mask": emery.nn.Transformer.generate_square_subsequent_mask(TARGETS).double().numpy(),
        "memory_mask": mask(rng, TARGETS, SOURCES),
        "src_key_padding_mask": padding(rng, SOURCES, layout),
        "tgt_key_padding_mask": padding(rng, TARGETS, layout),
        "memory_key_padding_mask": padding(rng, SOURCES, layout),
        "tgt_is_causal": [None, True][seed % 2],
    }
    inputs = [sequence(rng, length, WIDTH, layout) for length in (SOURCES, TARGETS)]
    compare(torch, build, rng, inputs, options)


def test_copies_of_a_layer_keep_an_activation_module():
    layer = emery.nn.TransformerDecoderLayer(WIDTH, HEADS, 20, 0, emery.nn.Tanh())
    x = emery.randn(4, WIDTH)
    assert emery.equal(emery.nn.TransformerDecoder(layer, 1)(x, x), layer(x, x))


def test_causal_mask():
    mask = emery.nn.Transformer.generate_square_subsequent_mask(2, dtype=emery.float64)
    assert mask.tolist() == [[0, -np.inf], [0, 0]] and mask.dtype == emery.float64


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.MultiheadAttention(512, 4, add_bias_kv=True, kdim=64),
        lambda nn: nn.TransformerDecoderLayer(256, 4, 512),
        lambda nn: nn.Transformer(256, 4, 1, 1, 512),
    ],
)
def test_initial_weights_are_spread_like_torchs(torch, build):
    torch.manual_seed(0)
    theirs = build(torch.nn).state_dict()
    for name, ours in build(emery.nn).state_dict().items():
        spread = pytest.approx(theirs[name].square().mean().item(), rel=8 / ours.numel() ** 0.5)
        assert ours.square().mean().item() == spread, name


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_fully_padded_sequence_gives_no_nan(need_weights):
    layer, x = emery.nn.MultiheadAttention(WIDTH, HEADS), emery.randn(4, 2, WIDTH)
    output, weights = layer(x, x, x, emery.tensor([[True] * 4, [False] * 4]), need_weights)
    output.sum().backward()
    assert not output[:, 0].any() and output[:, 1].all()
    assert weights is None or not weights[0].any()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


@pytest.mark.parametrize("need_weights", [False, True])
def test_dropout_acts_only_in_training(need_weights):
    layer, x = emery.nn.MultiheadAttention(WIDTH, HEADS, dropout=0.5), emery.randn(4, 2, WIDTH)
    for training in (True, False):
        first, second = (layer.train(training)(x, x, x, None, need_weights)[0] for _ in range(2))
        assert emery.equal(first, second) != training


@pytest.mark.parametrize(
    "call",
    [
        lambda nn, layer, x: nn.MultiheadAttention(8, 3),
        lambda nn, layer, x: nn.MultiheadAttention(8, 0),
        lambda nn, layer, x: layer(x[None], x, x),
        lambda nn, layer, x: layer(x[0], x, x),
        lambda nn, layer, x: layer(x[..., :4], x, x),
        lambda nn, layer, x: layer(x, x[:4], x),
        lambda nn, layer, x: layer(x, x[:, :1], x[:, :1]),
        lambda nn, layer, x: layer(x, x, x, x.new_zeros(3, 4)),
        lambda nn, layer, x: layer(x, x, x, attn_mask=x.new_zeros(5, 4)),
        lambda nn, layer, x: layer(x, x, x, attn_mask=x.new_zeros(3, 5, 5)),
        lambda nn, layer, x: layer(x, x, x, attn_mask=x.new_zeros(5)),
        lambda nn, layer, x: layer(x, x, x, attn_mask=x.new_zeros(5, 5).long()),
        lambda nn, layer, x: layer(x, x, x, is_causal=True),
        lambda nn, layer, x: nn.TransformerEncoderLayer(8, 2, activation="swish"),
        lambda nn, layer, x: nn.Transformer(8, 2, 1, 1, 8)(x, x[:, :2]),
        lambda nn, layer, x: nn.Transformer(8, 2, 1, 1, 8)(x, x[..., :2]),
    ],
)
def test_bad_input_raises_what_torch_raises(torch, call):
    with pytest.raises((AssertionError, RuntimeError, ValueError)) as expected:
        call(torch.nn, torch.nn.MultiheadAttention(8, 2), torch.ones(5, 3, 8))
    with pytest.raises(expected.type, match=r"^(MultiheadAttention|Transformer\w*): "):
        call(emery.nn, emery.nn.MultiheadAttention(8, 2), emery.ones(5, 3, 8))
