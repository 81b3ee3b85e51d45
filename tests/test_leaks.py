"""Memory stays flat. `python -m tests.soak 100000 10000` measures the same work at full length."""

import pytest

import emery
from tests import soak


def assert_flat(growth, repeats):
    assert growth.tensor_bytes <= 0 and growth.descriptors <= 0 and growth.threads <= 0, growth
    # One Python object kept by each repeat would be twice this.
    assert growth.python_blocks < repeats / 2, growth
    assert growth.resident_kb < 2048, growth


def test_the_measure_sees_a_leak():
    kept = []
    growth = soak.growth(soak.repeating(lambda: kept.append(emery.ones(10**5))), 100, warm_up=1)
    assert growth.tensor_bytes >= 4 * 10**7 and growth.python_blocks >= 100


def test_a_hundred_thousand_training_steps():
    assert_flat(soak.growth(soak.perceptron, 100_000, warm_up=100), 100)


def test_ten_thousand_fits():
    model = emery.cluster.KMeans(2, random_state=0)
    work = soak.repeating(lambda: model.fit(soak.X[:8]))
    assert_flat(soak.growth(work, 10_000, warm_up=100), 100)


@pytest.mark.parametrize("name", soak.STEPS)
def test_each_kind_of_step(name):
    assert_flat(soak.growth(soak.STEPS[name], 501, warm_up=501), 501)


def test_each_kind_of_fit():
    def all_in_turn():
        return zip(*(work() for work in soak.FITS.values()), strict=True)

    assert_flat(soak.growth(all_in_turn, 20, warm_up=5), 20)
