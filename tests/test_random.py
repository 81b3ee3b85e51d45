import pickle

import numpy as np
import pytest
from scipy import stats

import emery
from emery import _core

pytestmark = pytest.mark.kernels


def test_stream_is_threefry_on_every_instruction_set():
    # The published answer of Threefry-4x32-13 for a zero key and counter.
    words = emery.rand(64, generator=emery.Generator().manual_seed(0)).numpy()[::16]
    assert (words * 2**23).tolist() == [
        w >> 9 for w in (0x531C7E4F, 0x39491EE5, 0x2C855A92, 0x3D6ABF9A)
    ]


@pytest.mark.parametrize("dtype", [emery.float32, emery.float64])
@pytest.mark.parametrize(
    ("fill", "law"),
    [
        (lambda x: x.uniform_(-2, 3), stats.uniform(-2, 5)),
        (lambda x: x.normal_(1, 2), stats.norm(1, 2)),
    ],
)
def test_draws_follow_their_distribution_and_are_uncorrelated(fill, law, dtype):
    x = fill(emery.empty(200_003, dtype=dtype)).numpy()
    assert stats.kstest(x, law.cdf).pvalue > 1e-3
    assert law.ppf(0) <= x.min() and x.max() < law.ppf(1)
    for lag in (1, 16, 32, 64, 1024):
        for values in (x, (x - law.mean()) ** 2):
            assert abs(np.corrcoef(values[:-lag], values[lag:])[0, 1]) < 0.01


def test_integers_cover_their_range_evenly():
    counts = np.bincount(emery.randint(-3, 4, (70_000,)).numpy() + 3)
    assert len(counts) == 7 and stats.chisquare(counts).pvalue > 1e-3
    for x in (
        emery.randint(2, (99,)),
        emery.randint(2, size=(99,)),
        emery.randint(high=2, size=[99]),
        emery.empty(99).random_(2),
    ):
        assert set(x.tolist()) == {0, 1}


def test_permutations_are_equally_likely():
    _, counts = np.unique(
        [emery.randperm(4).tolist() for _ in range(4800)], axis=0, return_counts=True
    )
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 1e-3
    assert sorted(emery.randperm(5000).tolist()) == list(range(5000))


def test_draws_with_a_parameter_for_each_element():
    chances = emery.tensor([0, 0.25, 1]).expand(40_000, 3)
    assert emery.bernoulli(chances).mean(0).tolist() == pytest.approx([0, 0.25, 1], abs=0.01)
    assert emery.empty(40_000).bernoulli_(0.1).mean().item() == pytest.approx(0.1, abs=0.01)
    x = emery.normal(chances, emery.tensor([1.0, 2, 0]))
    assert [*x.mean(0).tolist(), *x.std(0).tolist()] == pytest.approx(
        [0, 0.25, 1, 1, 2, 0], abs=0.03
    )
    assert stats.kstest(emery.normal(1, 2, (9999,)).numpy(), stats.norm(1, 2).cdf).pvalue > 1e-3
    assert (
        stats.kstest(emery.empty(9999).exponential_(2).numpy(), stats.expon(0, 0.5).cdf).pvalue
        > 1e-3
    )
    assert set(emery.randint_like(x, 2, 4).flatten().tolist()) == {2, 3}


def test_multinomial_follows_its_weights_with_and_without_replacement():
    weights = emery.tensor([0, 1, 0, 3, 6, 0.0])
    counts = weights.multinomial(30_000, replacement=True).bincount(minlength=6).numpy()
    assert (
        not counts[[0, 2, 5]].any()
        and stats.chisquare(counts[[1, 3, 4]], [3000, 9000, 18_000]).pvalue > 1e-3
    )
    first, second = weights.expand(30_000, 6).multinomial(2).unbind(1)
    assert (first != second).all()
    assert (first == 4).float().mean().item() == pytest.approx(0.6, abs=0.01)
    assert (second[first == 4] == 3).float().mean().item() == pytest.approx(0.75, abs=0.015)


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask():
    x = emery.ones(300, 1001, requires_grad=True)
    y = _core.dropout(x.t(), 0.3)
    assert (y == 0).float().mean().item() == pytest.approx(0.3, abs=0.004)
    assert y.max().item() == pytest.approx(1 / 0.7)
    y.sum().backward()
    assert emery.equal(x.grad.t(), y)
    assert not _core.dropout(x, 1).any() and emery.equal(_core.dropout(x, 0), x)


def test_seed_gives_the_same_bits_at_any_thread_count(at_thread_counts):
    def draw():
        emery.manual_seed(7)
        like = emery.ones(100_001)
        return emery.cat(
            [
                emery.rand_like(like),
                emery.randn_like(like),
                emery.randint(9, like.shape),
                _core.dropout(like, 0.5),
            ]
        )

    first, *others = at_thread_counts(draw)
    assert all(emery.equal(first, other) for other in others)


def test_state_resumes_the_stream():
    generator = emery.Generator().manual_seed(-5)
    emery.rand(3, generator=generator)
    twin = pickle.loads(pickle.dumps(generator))
    emery.set_rng_state(generator.get_state())
    draws = [emery.randn(5, generator=source).tolist() for source in (generator, twin, None)]
    assert draws[0] == draws[1] == draws[2] != emery.randn(5).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: emery.rand(2, dtype=emery.int64), "floating-point"),
        (lambda: emery.empty(2).uniform_(1, 0), "range"),
        (lambda: emery.empty(2).normal_(0, -1), "negative"),
        (lambda: emery.randint(0, (2,)), "less than"),
        (lambda: emery.tensor([1, emery.nan]).multinomial(1), "finite"),
        (lambda: emery.zeros(2, 3).multinomial(2), "positive sum"),
        (lambda: emery.ones(2).multinomial(3), "without replacement"),
        (lambda: emery.tensor([1.5]).bernoulli(), "from 0 to 1"),
        (lambda: emery.set_rng_state(emery.zeros(3)), "get_state"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
