"""nn.utils.rnn, against PyTorch's."""

import pickle

import numpy as np
import pytest

import emery
from emery.nn.utils import rnn


def round_trip(library, seed):
    """Everything that padding, packing and unpacking random sequences gives, as lists."""
    tools, random = library.nn.utils.rnn, np.random.default_rng(seed)
    batch_first, in_order, left = (bool(flag) for flag in random.integers(2, size=3))
    lengths = random.integers(1, 6, random.integers(1, 8)).tolist()
    lengths = sorted(lengths, reverse=True) if in_order else lengths
    features = [(), (3,), (2, 2)][seed % 3]
    sequences = [
        library.tensor(random.standard_normal((length, *features)), requires_grad=True)
        for length in lengths
    ]
    padded = tools.pad_sequence(sequences, batch_first, -1.0, "left" if left else "right")
    given = library.tensor(lengths) if seed % 2 else lengths
    packed = tools.pack_padded_sequence(padded, given, batch_first, in_order)
    restored, found = tools.pad_packed_sequence(packed, not batch_first, 2.0, [None, 7][seed % 2])
    (restored * library.tensor(random.standard_normal(restored.shape))).sum().backward()
    direct = tools.pack_sequence(sequences, in_order)
    results = [padded, *packed, restored, found, *direct, *tools.unpack_sequence(direct)]
    results += [sequence.grad for sequence in sequences]
    return [
        None if each is None else (str(each.dtype).split(".")[1], each.tolist()) for each in results
    ]


@pytest.mark.parametrize("seed", range(30))
def test_round_trips(seed, torch):
    assert round_trip(emery, seed) == round_trip(torch, seed)


def test_padding_keeps_the_type_and_takes_empty_sequences():
    padded = rnn.pad_sequence([emery.tensor([1, 2]), emery.zeros(0, dtype=emery.int64)], True, 9.0)
    assert (padded.dtype, padded.tolist()) == (emery.int64, [[1, 2], [9, 9]])
    masks = rnn.pad_sequence([emery.tensor([True]), emery.tensor([True, True])])
    assert (masks.dtype, masks.tolist()) == (emery.bool, [[True, True], [False, True]])


def test_a_packed_sequence_converts_only_its_data():
    packed = rnn.pack_sequence([emery.ones(1), emery.ones(2)], enforce_sorted=False)
    assert packed.to("cpu") is packed
    converted = pickle.loads(pickle.dumps(packed.double()))
    assert isinstance(converted, rnn.PackedSequence)
    assert [each.dtype for each in converted] == [emery.float64, *[emery.int64] * 3]
    assert repr(packed).startswith("PackedSequence(data=tensor(")


@pytest.mark.parametrize(
    "expression",
    [
        "pack_padded_sequence(zeros(3, 2), [1, 2])",
        "pack_padded_sequence(zeros(3, 2), [2, 0])",
        "pack_padded_sequence(zeros(3, 2), [2])",
        "pack_padded_sequence(zeros(0, 2), [2, 1])",
        "pad_packed_sequence(pack_padded_sequence(zeros(3, 2), [2, 1]), total_length=1)",
        "pad_sequence([])",
        "pad_sequence(3)",
        "pad_sequence([zeros(2, 3), zeros(2, 4)])",
        "pad_sequence([zeros(2)], padding_side='top')",
    ],
)
def test_bad_input_raises_what_pytorch_raises(expression, torch):
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        eval(expression, {**vars(torch.nn.utils.rnn), "zeros": torch.zeros})
    with pytest.raises(theirs.type):
        eval(expression, {**vars(rnn), "zeros": emery.zeros})


def test_a_length_cannot_exceed_the_steps():
    with pytest.raises(RuntimeError, match="3 steps"):
        rnn.pack_padded_sequence(emery.zeros(3, 2), [4, 1])
