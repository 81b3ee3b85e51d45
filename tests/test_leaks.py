"""Memory stays flat. `python -m tests.soak 100000 10000` measures the same work at full length."""

import pytest

import emery
from tests import soak

pytestmark = pytest.mark.usefixtures("two_threads")


def assert_flat(work, repeats, warm_up, most_blocks=None):
    # The heap that earlier tests left can gain a few megabytes once, but a leak would every time.
    for _ in range(3):
        growth = soak.growth(work, repeats, warm_up)
        assert growth.tensor_bytes <= 0 and growth.descriptors <= 0 and growth.threads <= 0, growth
        # One Python object kept by each repeat would be twice the default.
        assert growth.python_blocks < (most_blocks or repeats / 2), growth
        if growth.resident_kb < 2048:
            return
    pytest.fail(f"resident memory keeps growing: {growth}")


def test_the_measure_sees_a_leak():
    kept = []
    growth = soak.growth(soak.repeating(lambda: kept.append(emery.ones(10**5))), 100, warm_up=1)
    assert growth.tensor_bytes >= 4 * 10**7 and growth.python_blocks >= 100


def test_a_hundred_thousand_training_steps():
    assert_flat(soak.perceptron, 100_000, warm_up=100, most_blocks=50)


def test_ten_thousand_fits():
    model = emery.cluster.KMeans(2, random_state=0)
    work = soak.repeating(lambda: model.fit(soak.X[:8]))
    assert_flat(work, 10_000, warm_up=100, most_blocks=50)


@pytest.mark.parametrize("name", soak.STEPS)
def test_each_kind_of_step(name):
    assert_flat(soak.STEPS[name], 501, warm_up=501)


def test_each_kind_of_fit():
    def all_in_turn():
        return zip(*(work() for work in soak.FITS.values()), strict=True)

    assert_flat(all_in_turn, 20, warm_up=5)
