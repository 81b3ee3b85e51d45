import json

import numpy as np
import pytest

import emery
from emery.models import GPT
from emery.models._sampling import Sampler
from emery.training import Trainer
from tests.helpers import round_trip

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 23, 10, 12, 3, 2


@pytest.fixture
def weights():
    """A checkpoint in GPT-2's layout, large enough in scale for every weight to matter."""
    shapes = {"wte": (VOCABULARY, WIDTH), "wpe": (CONTEXT, WIDTH), "ln_f": (WIDTH,)}
    for layer in range(LAYERS):
        shapes |= {
            f"h.{layer}.ln_1": (WIDTH,),
            f"h.{layer}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"h.{layer}.attn.c_proj": (WIDTH, WIDTH),
            f"h.{layer}.ln_2": (WIDTH,),
            f"h.{layer}.mlp.c_fc": (WIDTH, 4 * WIDTH),
            f"h.{layer}.mlp.c_proj": (4 * WIDTH, WIDTH),
        }
    state = {f"{name}.weight": emery.randn(shape) / 2 for name, shape in shapes.items()}
    biased = list(shapes.items())[2:]
    return state | {f"{name}.bias": emery.randn(shape[-1]) / 8 for name, shape in biased}


@pytest.fixture
def load(tmp_path):
    def run(weights, **config):
        emery.save(weights, tmp_path / "model.safetensors")
        (tmp_path / "config.json").write_text(json.dumps({"n_head": HEADS, **config}))
        return GPT.from_pretrained(tmp_path)

    return run


@pytest.fixture
def model(load, weights):
    return load(weights).double()


def reference_logits(torch, weights, tokens):
    F = torch.nn.functional

    def affine(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"])

    length = tokens.size(1)
    future = torch.full((length, length), -torch.inf).triu(1)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][:length]
    for h in (f"h.{layer}" for layer in range(LAYERS)):
        parts = affine(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn")
        q, k, v = parts.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = (q @ k.mT / q.size(3) ** 0.5 + future).softmax(3) @ v
        x = x + affine(heads.transpose(1, 2).flatten(2), f"{h}.attn.c_proj")
        hidden = F.gelu(affine(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc"), approximate="tanh")
        x = x + affine(hidden, f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def test_logits_and_the_tied_gradient_match_pytorch(torch, weights, model):
    theirs = {k: torch.tensor(v.double().numpy(), requires_grad=True) for k, v in weights.items()}
    tokens, targets = emery.randint(VOCABULARY, (2, 4, CONTEXT))
    logits, expected = model(tokens), reference_logits(torch, theirs, torch.tensor(tokens.numpy()))
    model.loss(logits, targets).backward()
    torch.nn.functional.cross_entropy(expected.mT, torch.tensor(targets.numpy())).backward()
    np.testing.assert_allclose(logits.detach().numpy(), expected.detach(), atol=1e-10)
    gradient = model.tokens.weight.grad.numpy()
    np.testing.assert_allclose(gradient, theirs["wte.weight"].grad, atol=1e-10)


def test_it_learns_to_continue_a_pair():
    tokens = emery.randint(5, (256, 2)).repeat(1, 4)
    model = GPT(5, 8, width=32, heads=2, layers=1)
    optimizer = emery.optim.Adam(model.parameters(), 5e-3)
    trainer = Trainer(model, model.loss, optimizer, epochs=25, batch_size=32, progress=False)
    trainer.fit((tokens[:, :-1], tokens[:, 1:]))
    assert emery.equal(model.generate(tokens[:, :2], 6, temperature=0), tokens[:, 2:])


@pytest.mark.parametrize("length", [1, 4, CONTEXT, CONTEXT + 3])
@pytest.mark.parametrize("use_cache", [True, False])
def test_generation_draws_from_the_logits_of_the_last_window(model, length, use_cache):
    tokens = emery.randint(VOCABULARY, (5, length))
    generator = emery.Generator().manual_seed(1)
    drawn = model.generate(tokens, 14, temperature=1.5, use_cache=use_cache, generator=generator)
    generator.manual_seed(1)
    for _ in range(14):
        probabilities = (model(tokens[:, -CONTEXT:])[:, -1] / 1.5).softmax(1)
        tokens = emery.cat([tokens, probabilities.multinomial(1, generator=generator)], 1)
    assert emery.equal(drawn, tokens[:, length:])


@pytest.mark.parametrize("lengths", [(1, 6, 3), (2, CONTEXT + 4, CONTEXT)])
def test_prompts_of_different_lengths_continue_as_they_would_alone(model, lengths):
    prompts = [emery.randint(VOCABULARY, (length,)).tolist() for length in lengths]
    alone = emery.stack([model.generate(prompt, 12, temperature=0) for prompt in prompts])
    assert len(alone.unique()) > 2
    for use_cache in (True, False):
        assert emery.equal(model.generate(prompts, 12, temperature=0, use_cache=use_cache), alone)


def test_rows_end_at_the_end_token():
    model, prompts = GPT(4, 8, width=4), [[1]] * 6
    drawn = model.generate(prompts, 500, end_token=2).numpy()
    ends = (drawn == 2).argmax(1)
    assert drawn.shape[1] == ends.max() + 1 > ends.min() + 1
    assert all((row[end:] == 2).all() for row, end in zip(drawn, ends, strict=True))
    assert model.generate(prompts, 0).shape == (6, 0)


def test_generation_turns_dropout_off_for_its_duration():
    model = GPT(VOCABULARY, width=WIDTH, dropout=0.9)
    first, second = (model.generate([1, 2], 9, temperature=0) for _ in range(2))
    assert emery.equal(first, second)
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "odds"),
    [
        (1, None, None, [2, 4, 1, 3]),
        (0.5, None, None, [4, 16, 1, 9]),
        (0, None, None, [0, 1, 0, 0]),
        (1e-300, None, None, [0, 1, 0, 0]),
        (1, 2, None, [0, 4, 0, 3]),
        (1, 99, 1, [2, 4, 1, 3]),
        (1, None, 0.75, [2, 4, 0, 3]),
        (1, 3, 0.75, [0, 4, 0, 3]),
        (1, None, 1e-9, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_with_the_right_odds(temperature, top_k, top_p, odds):
    logits = emery.tensor([2.0, 4, 1, 3]).log().expand(20_000, 4)
    drawn = Sampler("test", temperature, top_k, top_p, None)(logits)
    shares = np.bincount(drawn.numpy()[:, 0], minlength=4) / len(drawn)
    np.testing.assert_allclose(shares, np.divide(odds, sum(odds)), atol=0.015)
    assert np.array_equal(shares > 0, np.greater(odds, 0))


def test_it_saves_without_pickle(model):
    tokens = emery.randint(VOCABULARY, (2, 5))
    assert emery.equal(round_trip(model)(tokens), model(tokens))


def test_checkpoints_may_have_a_prefix_masks_a_head_and_half_precision(load, weights, tmp_path):
    halves = {f"transformer.{name}": weight.half() for name, weight in weights.items()}
    extras = {"lm_head.weight": weights["wte.weight"].half(), "h.0.attn.bias": emery.ones(1)}
    model = load(halves | extras)
    assert not model.training
    assert emery.equal(model.norm.weight, weights["ln_f.weight"].half().float())
    (tmp_path / "config.json").unlink()
    assert GPT.from_pretrained(tmp_path / "model.safetensors", heads=2).heads == 2
    with pytest.raises(ValueError, match="pass heads="):
        GPT.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("changes", "config", "message"),
    [
        ({"wte.weight": None}, {}, "no GPT-2 checkpoint"),
        ({"h.1.ln_2.bias": None}, {}, r"needs h.1.ln_2.bias of shape \(12,\), but .* has none"),
        ({"wte.weight": emery.ones(1, 10**5)}, {}, r"needs wpe.weight .* has \(10, 12\)"),
        ({"lm_head.weight": emery.ones(VOCABULARY, WIDTH)}, {}, "must be tied"),
        ({"score.weight": emery.ones(2)}, {}, "such as score.weight"),
        ({}, {"activation_function": "relu"}, "activation_function must be"),
        ({}, {"n_head": 5}, "multiple of heads"),
    ],
)
def test_other_checkpoints_are_refused(load, weights, changes, config, message):
    with pytest.raises(ValueError, match=message):
        load(weights | changes, **config)


def test_configs_as_editors_save_them(model, tmp_path):
    config = tmp_path / "config.json"
    config.write_bytes(b'\xef\xbb\xbf{\r\n"n_head": 4}\r\n\r\n')
    assert GPT.from_pretrained(tmp_path).heads == 4
    config.write_text('{"n_head": 4}', encoding="utf-16")
    with pytest.raises(ValueError, match=r"config\.json is not JSON in UTF-8"):
        GPT.from_pretrained(tmp_path)
    with pytest.raises(FileNotFoundError, match="downloads no weights"):
        GPT.from_pretrained(tmp_path / "gpt2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model(emery.zeros(1, 5).long()), "at most the context length, 4"),
        (lambda model: model.loss(emery.zeros(2, 3, 9), emery.zeros(3, 2).long()), "GPT.loss"),
        (lambda model: model.generate([], 1), "one or more integer"),
        (lambda model: model.generate([[1], []], 1), "one or more integer"),
        (lambda model: model.generate("text", 1), "one or more integer"),
        (lambda model: model.generate([0.5], 1), "one or more integer"),
        (lambda model: model.generate([9], 1), "from 0 to 8"),
        (lambda model: model.generate([1], -1), "max_new_tokens"),
        (lambda model: model.generate([1], 1, temperature=-1), "temperature"),
        (lambda model: model.generate([1], 1, top_k=0), "top_k"),
        (lambda model: model.generate([1], 1, top_p=0), "top_p"),
        (lambda model: model.generate([1], 1, end_token=9), "end_token"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(GPT(9, 4, width=4, layers=1))


def test_the_input_must_be_a_tensor_of_known_ids():
    model = GPT(9, 4, width=4, layers=1)
    with pytest.raises(TypeError, match="GPT: the input must be a tensor"):
        model(np.zeros((1, 3), int))
    with pytest.raises(IndexError, match="GPT: the input must hold ids from 0 to 8"):
        model(emery.tensor([[9]]))
