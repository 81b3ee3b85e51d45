"""Recurrent layers and cells, against PyTorch's."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import emery
from emery import nn
from emery.nn.utils import rnn
from tests.helpers import run_python

KINDS = {
    "lstm": ("LSTM", {}),
    "gru": ("GRU", {}),
    "tanh": ("RNN", {}),
    "relu": ("RNN", {"nonlinearity": "relu"}),
}


@dataclass
class Case:
    kind: str
    inputs: int
    hidden: int
    steps: int
    batch: int
    form: str = "padded"  # Or batch_first, unbatched, packed, unsorted or cell.
    layers: int = 1
    bidirectional: bool = False
    bias: bool = True
    has_state: bool = True
    seed: int = 0

    def module(self, library):
        name, options = KINDS[self.kind]
        if self.form == "cell":
            return getattr(library.nn, f"{name}Cell")(
                self.inputs, self.hidden, self.bias, **options
            )
        options = {**options, "batch_first": self.form == "batch_first", "bias": self.bias}
        return getattr(library.nn, name)(
            self.inputs, self.hidden, self.layers, bidirectional=self.bidirectional, **options
        )

    def run(self, library, dtype, training=True):
        """The outputs and, in training, every gradient. Each library gets the same numbers."""
        random = np.random.default_rng(self.seed)

        def draw(*shape, scale=1.0):
            values = (scale * random.standard_normal(shape)).astype("float32").astype(dtype)
            return library.tensor(values)

        module = self.module(library).to(getattr(library, dtype))
        for parameter in module.parameters():
            parameter.data = draw(*parameter.shape, scale=0.7 * max(parameter.shape[-1], 4) ** -0.5)
        batch = () if self.form == "unbatched" else (self.batch,)
        leading = (*batch, self.steps) if self.form == "batch_first" else (self.steps, *batch)
        x = draw(*leading, self.inputs).requires_grad_()
        depth = () if self.form == "cell" else (self.layers * (1 + self.bidirectional),)
        count = self.has_state * (2 if self.kind == "lstm" else 1)
        states = [draw(*depth, *batch, self.hidden).requires_grad_() for _ in range(count)]
        state = tuple(states) if count == 2 else states[0] if count else None
        lengths = random.integers(1, self.steps + 1, self.batch).tolist()

        with library.set_grad_enabled(training):
            results = self.call(library, module, x, state, lengths)
        if not training:
            return [result.numpy() for result in results]
        # An unused result must count as having a zero gradient.
        used = results if self.seed % 3 else [results[random.integers(len(results))]]
        sum((result * draw(*result.shape)).sum() for result in used).backward()
        grads = [leaf.grad for leaf in (x, *states, *module.parameters())]
        return [tensor.detach().numpy() for tensor in (*results, *grads)]

    def call(self, library, module, x, state, lengths):
        outputs = []
        if self.form == "cell":
            for step in x:
                state = module(step, state)
        elif self.form in ("packed", "unsorted"):
            tools, in_order = library.nn.utils.rnn, self.form == "packed"
            lengths = sorted(lengths, reverse=True) if in_order else lengths
            packed = tools.pack_padded_sequence(x, lengths, enforce_sorted=in_order)
            output, state = module(packed, state)
            outputs = [tools.pad_packed_sequence(output)[0]]
        else:
            output, state = module(x, state)
            outputs = [output]
        return [*outputs, *(state if self.kind == "lstm" else [state])]


def random_case(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    return Case(
        kind=pick(*KINDS),
        inputs=pick(1, 3, 16, 29, 70),
        hidden=pick(1, 5, 16, 17, 32, 47, 64, 100),
        steps=pick(1, 2, 3, 7, 18),
        batch=pick(1, 2, 3, 5, 8, 13, 50),
        form=pick("padded", "batch_first", "unbatched", "packed", "unsorted", "cell"),
        layers=pick(1, 1, 2, 3),
        bidirectional=pick(False, True),
        bias=pick(True, True, False),
        has_state=pick(False, True),
        seed=seed,
    )


# Each is large enough for threads, and for one way of sharing a step among them.
LARGE_CASES = {
    "by-units": Case("lstm", 20, 200, 20, 1, seed=1),
    "by-units-two-rows": Case("gru", 9, 270, 9, 2, bidirectional=True, seed=2),
    "by-units-packed": Case("lstm", 30, 261, 12, 5, "unsorted", bidirectional=True, seed=4),
    "by-units-and-rows": Case("gru", 3000, 40, 4, 8, seed=5),
    "by-units-tall": Case("lstm", 500, 530, 4, 50, has_state=False, seed=19),
    "by-direction": Case("gru", 12, 48, 60, 1, bidirectional=True, seed=7),
    "by-rows": Case("lstm", 24, 33, 6, 210, layers=2, seed=8),
    "by-rows-packed": Case("gru", 24, 50, 9, 330, "unsorted", bidirectional=True, seed=10),
    "many-slabs": Case("tanh", 300, 530, 3, 100, seed=11),
    "unpacked": Case("lstm", 200, 300, 2, 3, bidirectional=True, seed=13),
    "wide-cell": Case("gru", 100, 280, 2, 40, "cell", seed=14),
    "tall-cell": Case("lstm", 30, 70, 2, 130, "cell", seed=16),
}


def assert_matches(case, torch):
    expected = case.run(torch, "float64")
    for dtype, tolerance in (("float64", 1e-12), ("float32", 2e-5)):
        results = case.run(emery, dtype)
        for ours, theirs in zip(results, expected, strict=True):
            assert ours.shape == theirs.shape
            assert ours.dtype == dtype
            # With one unit, a gradient is a lone sum of terms near 1, which may cancel.
            scale = max(np.abs(theirs).max(), 1 if theirs.size == 1 else 0)
            assert np.abs(ours - theirs).max() <= tolerance * scale
        for inferred, trained in zip(case.run(emery, dtype, training=False), results, strict=False):
            np.testing.assert_array_equal(inferred, trained)


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(120))
def test_random_layers(seed, torch):
    assert_matches(random_case(seed), torch)


@pytest.mark.kernels
@pytest.mark.parametrize("name", LARGE_CASES)
def test_large_layers(name, torch):
    assert_matches(LARGE_CASES[name], torch)


@pytest.mark.kernels
@pytest.mark.parametrize("name", LARGE_CASES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_same_bits_at_any_thread_count(name, dtype, at_thread_counts):
    first, *others = at_thread_counts(lambda: LARGE_CASES[name].run(emery, dtype))
    for other in others:
        for a, b in zip(first, other, strict=True):
            np.testing.assert_array_equal(a, b)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", KINDS)
def test_a_nan_stays_in_its_sequence(kind):
    x = emery.randn(9, 7, 3)
    x[4, 2, 1] = float("nan")
    output, _ = Case(kind, 3, 21, 9, 7).module(emery)(x)
    expected = np.zeros((9, 7, 21), bool)
    expected[4:, 2] = True
    np.testing.assert_array_equal(np.isnan(output.detach().numpy()), expected)


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN"])
def test_saturated_gates(name, torch):
    theirs, ours = getattr(torch.nn, name)(1, 9), getattr(nn, name)(1, 9)
    ours.load_state_dict({key: emery.tensor(v.numpy()) for key, v in theirs.state_dict().items()})
    x = np.array([1e30, -1e30, 300, -300, 1e-30, 0], "float32").reshape(3, 2, 1)
    expected = theirs.double()(torch.tensor(x).double())[0].detach()
    np.testing.assert_allclose(ours(emery.tensor(x))[0].detach().numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["padded", "cell"])
def test_empty_batch(kind, form, torch):
    case = Case(kind, 3, 4, 2, 0, form, seed=1)
    for ours, theirs in zip(case.run(emery, "float32"), case.run(torch, "float32"), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_frozen_parameters_and_strided_arguments():
    lstm = nn.LSTM(3, 4, bidirectional=True, dtype=emery.float64).requires_grad_(False)
    lstm.weight_hh_l0 = nn.Parameter(emery.randn(4, 16, dtype=emery.float64).t())
    lstm.bias_hh_l0_reverse.requires_grad_()
    x = emery.randn(3, 2, 5, dtype=emery.float64, requires_grad=True)
    c = emery.randn(4, dtype=emery.float64, requires_grad=True)

    def run(x, c, *parameters):
        return lstm(x.permute(2, 1, 0), (c.detach().new_ones(2, 2, 4), c.expand(2, 2, 4)))[0]

    assert emery.autograd.gradcheck(run, (x, c, lstm.weight_hh_l0, lstm.bias_hh_l0_reverse))
    run(x, c).sum().backward()
    assert lstm.weight_ih_l0.grad is None


def test_backward_can_run_again_but_has_no_derivative():
    gru, x = nn.GRU(3, 4), emery.randn(5, 2, 3, requires_grad=True)
    loss = gru(x)[0].relu_().sum()
    first, second = (emery.autograd.grad(loss, x, retain_graph=True)[0] for _ in range(2))
    assert first.tolist() == second.tolist()
    with pytest.raises(RuntimeError, match="GRU"):
        emery.autograd.grad(loss, x, create_graph=True)[0].sum().backward()


@pytest.mark.parametrize("batch", [1, 96], ids=["by-units", "by-rows"])
def test_a_long_sequence_can_be_interrupted(batch):
    printed = run_python(f"""
        import signal, emery
        emery.set_num_threads(2)  # Many cores could finish before the alarm.
        lstm = emery.nn.LSTM(1, 256).requires_grad_(False)
        x = emery.ones({200_000 // batch}, {batch}, 1)
        before = lstm(x[:9])[0].tolist()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            lstm(x)
        except KeyboardInterrupt:
            print(lstm(x[:9])[0].tolist() == before)
    """)
    assert printed == "True"


def test_the_two_biases_keep_separate_gradients():
    lstm, x = nn.LSTM(3, 4), emery.randn(5, 2, 3)
    lstm(x)[0].sum().backward()
    once = lstm.bias_ih_l0.grad.tolist()
    lstm.bias_hh_l0.grad.zero_()
    assert lstm.bias_ih_l0.grad.tolist() == once


def test_dropout_comes_between_layers_and_only_in_training():
    stack, x = nn.GRU(3, 4, 2, dropout=1), emery.randn(5, 2, 3)
    top = nn.GRU(4, 4)
    top.load_state_dict({k[:-1] + "0": v for k, v in stack.state_dict().items() if k[-1] == "1"})
    assert stack(x)[0].tolist() == top(emery.zeros(5, 2, 4))[0].tolist()
    assert stack(x)[1][0].tolist() == stack.eval()(x)[1][0].tolist()
    evaluated = stack(x)[0].tolist()
    stack.train().dropout = 0
    assert stack(x)[0].tolist() == evaluated
    with pytest.warns(UserWarning, match="one layer"):
        nn.GRU(3, 4, dropout=0.5)


@pytest.mark.parametrize(
    "expression",
    [
        "LSTM(3, 40)",
        "LSTM(3, 40, 2, False, True, 0.5, True)",
        "GRU(input_size=3, hidden_size=40, bidirectional=True)",
        "RNN(3, 40, 2, 'relu', False)",
        "RNNCell(3, 40, False, 'relu')",
        "LSTMCell(3, 40)",
        "GRUCell(3, 40, bias=False)",
    ],
)
def test_printing_keys_and_initial_values(expression, torch):
    ours, theirs = (eval(f"nn.{expression}", {"nn": library.nn}) for library in (emery, torch))
    assert repr(ours) == repr(theirs)
    ours_shapes, theirs_shapes = (
        [(key, tuple(value.shape)) for key, value in module.state_dict().items()]
        for module in (ours, theirs)
    )
    assert ours_shapes == theirs_shapes
    assert all(0.8 < p.abs().max().item() * 40**0.5 <= 1.0001 for p in ours.parameters())
    if "Cell" not in expression:
        ours.flatten_parameters()
        assert list(map(len, ours.all_weights)) == list(map(len, theirs.all_weights))


def test_copies_use_their_own_weights():
    lstm, x = nn.LSTM(3, 4), emery.randn(5, 3)
    expected, copies = lstm(x)[0].tolist(), [copy.deepcopy(lstm), pickle.loads(pickle.dumps(lstm))]
    lstm.reset_parameters()
    assert lstm(x)[0].tolist() != expected
    assert [each(x)[0].tolist() for each in copies] == [expected, expected]


@pytest.mark.parametrize(
    "expression",
    [
        "nn.GRU(0, 4)",
        "nn.GRU(3, 4.0)",
        "nn.GRU(3, 4, 0)",
        "nn.GRU(3, 4, bias=1)",
        "nn.GRU(3, 4, 2, dropout=True)",
        "nn.GRU(3, 4, 2, dropout=2)",
        "nn.GRU(3, 4, proj_size=2)",
        "nn.RNN(3, 4, nonlinearity='gelu')",
        "nn.LSTM(3, 4)(zeros(3))",
        "nn.LSTM(3, 4)(zeros(2, 2, 2, 3))",
        "nn.LSTM(3, 4)(zeros(2, 2, 5))",
        "nn.LSTM(3, 4)(zeros(0, 2, 3))",
        "nn.LSTM(3, 4)(zeros(2, 2, 3).double())",
        "nn.LSTM(3, 4)(zeros(2, 2, 3), (zeros(1, 2, 4), zeros(1, 3, 4)))",
        "nn.GRU(3, 4)(zeros(2, 2, 3), zeros(2, 4))",
        "nn.GRU(3, 4)(zeros(2, 3), zeros(1, 1, 4))",
        "nn.GRU(3, 4, 2)(zeros(2, 2, 3), zeros(1, 2, 4))",
        "nn.GRU(3, 4)(zeros(2, 2, 3), zeros(1, 2, 4).double())",
        "nn.GRU(3, 4)(nn.utils.rnn.pack_sequence([zeros(2, 1, 3)]))",
        "nn.GRUCell(3, 4)(zeros(2, 2, 3))",
        "nn.GRUCell(3, 4)(zeros(2, 5))",
        "nn.GRUCell(3, 4)(zeros(2, 3), zeros(3, 4))",
        "nn.GRUCell(3, 4)(zeros(2, 3).double())",
        "nn.LSTMCell(3, 4)(zeros(2, 3), zeros(2, 4))",
    ],
)
def test_bad_input_raises_what_pytorch_raises(expression, torch):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as theirs:
        eval(expression, vars(torch))
    with pytest.raises(theirs.type, match=r"^(LSTM|GRU|RNN)(Cell)?: "):
        eval(expression, {"nn": nn, "zeros": emery.zeros})


@pytest.mark.parametrize("sizes", [[], [2, 1], [1, 3], [4, 0], [5, -1], [2**62] * 4, [2.0, 2.0]])
def test_batch_sizes_must_describe_the_data(sizes):
    with pytest.raises(RuntimeError, match="batch_sizes"):
        nn.GRU(3, 4)(rnn.PackedSequence(emery.zeros(4, 3), emery.tensor(sizes)))


def test_reordering_does_not_hide_a_state_of_the_wrong_size():
    with pytest.raises(RuntimeError, match="initial state"):
        nn.GRU(3, 4)(rnn.pack_sequence([emery.zeros(2, 3)], False), emery.zeros(1, 2, 4))


def test_misshapen_parameters_and_projections_are_refused():
    gru = nn.GRU(3, 4, 2)
    gru.bias_hh_l1 = nn.Parameter(emery.zeros(11))
    with pytest.raises(RuntimeError, match=r"shape \(12,\), but got \(11,\)"):
        gru(emery.zeros(2, 3))
    with pytest.raises(NotImplementedError, match="proj_size"):
        nn.LSTM(3, 4, proj_size=2)
