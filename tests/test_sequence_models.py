import itertools

import numpy as np
import pytest

import emery
from emery import nn
from emery.models import Seq2Seq, SequenceClassifier
from emery.testing import assert_close
from emery.text import Vocabulary, WordVectors
from emery.training import Trainer
from tests.helpers import round_trip

START, END = 2, 3
ROWS = [[4, 1, 5, 5], [], [5], [1, 4, 4, 3, 2, 5], [3, 4]]


def scatter(rows, length=9, padding_id=0):
    """A batch with padding before, among and after the tokens."""
    batch = emery.full((len(rows), length), padding_id)
    for padded, row in zip(batch, rows, strict=True):
        padded[emery.randperm(length)[: len(row)].sort().values] = ids(row)[0]
    return batch


def ids(row):
    return emery.tensor([row], dtype=emery.int64)


def unpadded(batch):
    return [[token for token in row if token] for row in batch.tolist()]


def copy_to(torch, theirs, ours):
    state = {key: torch.tensor(value.numpy()) for key, value in ours.state_dict().items()}
    theirs.double().eval().load_state_dict(state)
    return theirs


@pytest.mark.parametrize(("cell", "bidirectional"), [("lstm", True), ("gru", False)])
def test_classifier_computes_what_pytorch_does_for_each_row_alone(torch, cell, bidirectional):
    model = SequenceClassifier(7, 3, 4, 5, cell, 2, bidirectional, padding_id=6).double().eval()
    layer = getattr(torch.nn, cell.upper())(4, 5, 2, bidirectional=bidirectional)
    recurrent = copy_to(torch, layer, model.recurrent)
    embedding = copy_to(torch, torch.nn.Embedding(7, 4), model.embedding)
    head = copy_to(torch, torch.nn.Linear(model.head.in_features, 3), model.head)
    expected = torch.stack(
        [head(recurrent(embedding(torch.tensor(r)))[0].amax(0)) if r else head.bias for r in ROWS]
    )
    output = model(scatter(ROWS, padding_id=6))
    np.testing.assert_allclose(output.detach(), expected.detach(), atol=1e-12)
    output.square().sum().backward()
    expected.square().sum().backward()
    np.testing.assert_allclose(model.embedding.weight.grad, embedding.weight.grad, atol=1e-12)


@pytest.mark.parametrize("shape", [(2, 3), (2, 0), (0, 3)])
def test_classifier_takes_a_batch_without_tokens(shape):
    model = SequenceClassifier(6, 3)
    output = model(emery.zeros(shape, dtype=emery.int32))
    assert_close(output, model.head.bias.expand(shape[0], 3))


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_classifier_learns_which_of_two_tokens_comes_first(cell):
    order = emery.rand(400, 7).argsort(1)  # Token 0 is padding.
    labels = ((order == 1).long().argmax(1) < (order == 2).long().argmax(1)).long()
    model = SequenceClassifier(7, 2, 8, 8, cell, dropout=0)
    adam = emery.optim.Adam(model.parameters(), lr=0.03)
    Trainer(model, nn.CrossEntropyLoss(), adam, progress=False).fit((order[:300], labels[:300]))
    assert (model(order[300:]).argmax(1) == labels[300:]).float().mean() > 0.95


@pytest.mark.parametrize("freeze", [False, True])
def test_classifier_begins_with_word_vectors(freeze):
    vectors, vocabulary = WordVectors(["a", "b"], [[1, 2], [3, 5]]), Vocabulary(["b", "c", "a"])
    model = SequenceClassifier.from_word_vectors(vectors, vocabulary, 2, freeze=freeze, cell="gru")
    weight = round_trip(model).embedding.weight
    assert weight[vocabulary.encode(["a", "b"])].tolist() == [[1, 2], [3, 5]]
    assert weight.requires_grad != freeze


def translator(vocab_size=6):
    """An untrained model whose choices depend on the source and on what it has written."""
    model = Seq2Seq(6, vocab_size, width=8, heads=2, hidden=16).double().eval()
    nn.init.normal_(model.transformer.decoder.norm.weight)
    return model


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_seq2seq_computes_what_pytorch_does(torch):
    model, source, target = translator(), [4, 1, 5], [START, 5, 4, 1]
    theirs = torch.nn.Transformer(8, 2, 2, 2, 16, norm_first=True)
    theirs = copy_to(torch, theirs, model.transformer)
    angles = np.arange(1, 5)[:, None] / 10_000 ** (np.arange(8) // 2 * 2 / 8)
    code = np.where(np.arange(8) % 2, np.cos(angles), np.sin(angles))
    tables = [e.weight.detach().numpy() for e in (model.source_embedding, model.target_embedding)]
    inputs = [
        torch.tensor(table[row] * 8**0.5 + code[: len(row)])
        for table, row in zip(tables, (source, target), strict=True)
    ]
    states = theirs(*inputs, tgt_mask=torch.ones(4, 4).triu(1).bool()).detach().numpy()
    output = model(ids(source), ids(target))[0].detach()
    np.testing.assert_allclose(output, states @ tables[1].T, atol=1e-12)


def test_padding_changes_neither_logits_nor_loss():
    model, targets = translator(), [[START, *row] for row in reversed(ROWS)]
    target = scatter(targets)
    logits = model(scatter(ROWS), target)
    alone = emery.cat([model(ids(s), ids(t))[0] for s, t in zip(ROWS, targets, strict=True)])
    assert_close(logits[target != 0], alone)
    loss = model.loss(logits, target)
    assert_close(loss, nn.functional.cross_entropy(alone, target[target != 0]))
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("beam_size", [1, 3])
def test_padding_and_other_rows_do_not_change_a_translation(beam_size):
    model, options = translator(12), {"max_length": 6, "beam_size": beam_size}
    alone = [model.generate(ids(row), START, END, **options)[0].tolist() for row in ROWS]
    assert unpadded(model.generate(scatter(ROWS), START, END, **options)) == alone


@pytest.mark.parametrize("length_penalty", [0, 2])
def test_a_beam_of_one_is_greedy(length_penalty):
    def greedy(model, source):
        target = [START]
        while target[-1] != END and len(target) <= 6:
            logits = model(ids(source), ids(target))[0, -1].tolist()
            target.append(max([1, END, 4, 5], key=logits.__getitem__))
        return target[1:]

    lengths = set()
    for model in (translator() for _ in range(6)):
        found = model.generate(
            scatter(ROWS), START, END, max_length=6, length_penalty=length_penalty
        )
        assert unpadded(found) == [greedy(model, row) for row in ROWS]
        lengths.update(map(len, unpadded(found)))
    assert len(lengths) > 2


def test_a_wide_beam_is_an_exhaustive_search():
    words = [1, 4, 5]
    targets = [[*body, END] for n in range(4) for body in itertools.product(words, repeat=n)]
    targets += map(list, itertools.product(words, repeat=4))
    batch = nn.utils.rnn.pad_sequence([ids([START, *t])[0] for t in targets], batch_first=True)
    lengths = emery.tensor([len(target) for target in targets])
    cases, winners = [(translator(), row) for row in ROWS], set()
    for (model, row), penalty in itertools.product(cases, [0, 0.6, 1, 2]):
        logits = model(ids(row).expand(len(batch), -1), batch[:, :-1]).transpose(1, 2)
        costs = nn.functional.cross_entropy(logits, batch[:, 1:], ignore_index=0, reduction="none")
        best = targets[(costs.sum(1) / lengths**penalty).argmin()]
        options = {"max_length": 4, "beam_size": 200, "length_penalty": penalty}
        assert model.generate(ids(row), START, END, **options).tolist() == [best]
        winners.add(tuple(best))
    assert len(winners) > 2


def test_generation_uses_no_dropout_and_keeps_the_mode():
    model, source = translator(12), scatter(ROWS)
    expected = model.generate(source, START, END, max_length=5)
    assert_close(model.train().generate(source, START, END, max_length=5), expected)
    assert all(module.training for module in model.modules())
    assert len(model.generate(source[:0], START, END)) == 0


def test_seq2seq_learns_to_reverse_sequences():
    rows = [emery.randint(4, 10, (length,)).tolist() for length in [2, 3, 4] * 300]
    answers = [[*reversed(row), END] for row in rows]
    source = scatter(rows, 4)
    target = nn.utils.rnn.pad_sequence([ids([START, *a])[0] for a in answers], batch_first=True)
    model = Seq2Seq(10, 10, width=32, layers=1, hidden=32, dropout=0)
    adam = emery.optim.Adam(model.parameters(), lr=0.005)
    # At a constant rate the last weights are noisy, and the count swings with their last bits.
    cooling = emery.optim.lr_scheduler.CosineAnnealingLR(adam, 16)
    trainer = Trainer(
        model, model.loss, adam, epochs=16, batch_size=32, scheduler=cooling, progress=False
    )
    trainer.fit((source[100:], target[100:, :-1], target[100:, 1:]))
    found = unpadded(model.generate(source[:100], START, END, beam_size=2))
    assert sum(guess == answer for guess, answer in zip(found, answers, strict=False)) >= 90


def test_models_load_without_pickle():
    batch, classifier, seq2seq = scatter(ROWS), SequenceClassifier(6, 2).eval(), translator()
    assert emery.equal(round_trip(classifier)(batch), classifier(batch))
    assert emery.equal(round_trip(seq2seq)(batch, batch), seq2seq(batch, batch))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SequenceClassifier(6, 2, cell="rnn"), ValueError, "cell must be 'lstm' or"),
        (lambda: SequenceClassifier(6, 2, padding_id=6), ValueError, "padding_id .* 0 to 5"),
        (lambda: SequenceClassifier(6, 2)(emery.ones(1, 2)), TypeError, "int64 or int32"),
        (lambda: SequenceClassifier(6, 2)(ids([1])[0]), ValueError, "padded batch"),
        (lambda: SequenceClassifier(6, 2)(ids([1, 6])), IndexError, "0 to 5, but one is 6"),
        (lambda: Seq2Seq(6, 6, width=6), ValueError, "multiple of heads"),
        (lambda: translator()(scatter(ROWS), ids([2])), ValueError, "5 sources need"),
        (lambda: translator()(ids([1]), ids([-1])), IndexError, "the target must hold"),
        (lambda: translator().loss(emery.ones(1, 2, 6), ids([1])), ValueError, "need a target"),
        (lambda: translator().generate(ids([1]), None, END), ValueError, "start_id must be"),
        (lambda: translator().generate(ids([1]), END, END), ValueError, "must differ"),
        (lambda: translator().generate(ids([1]), START, END, beam_size=0), ValueError, "beam_size"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
