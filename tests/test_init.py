import numpy as np
import pytest
from scipy import stats

import emery
from emery.nn import Parameter, init


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 1, "std": 2}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 0.5}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("orthogonal_", {"gain": 3}),
    ],
)
def test_distribution_matches_torch(torch, name, options):
    torch.manual_seed(0)
    weight = Parameter(emery.empty(90, 20, 3, 3))
    assert getattr(init, name)(weight, **options) is weight
    assert weight.is_leaf
    expected = getattr(torch.nn.init, name)(torch.empty(90, 20, 3, 3), **options)
    assert stats.ks_2samp(weight.detach().numpy().ravel(), expected.ravel()).pvalue > 1e-3


@pytest.mark.parametrize(
    ("a", "b"), [(-2, 2), (-0.5, 1), (0.3, 9), (8, np.inf), (-7, -6.9), (-50, 0)]
)
def test_truncated_normal_in_the_body_and_the_tails(a, b):
    values = init.trunc_normal_(emery.empty(5000).double(), 1, 2, 1 + 2 * a, 1 + 2 * b)
    assert stats.kstest(values.numpy(), stats.truncnorm(a, b, 1, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("shape", [(1, 1), (70, 70), (9, 40), (40, 9), (8, 3, 5), (0, 3), (3, 0)])
@pytest.mark.parametrize(("dtype", "error"), [(emery.float32, 2e-6), (emery.float64, 1e-12)])
def test_orthogonal(shape, dtype, error):
    weight = init.orthogonal_(emery.empty(shape, dtype=dtype), 2).flatten(1).double().numpy()
    np.testing.assert_allclose(np.linalg.svd(weight, compute_uv=False), 2, error)


def test_orthogonal_favours_no_sign():
    emery.manual_seed(0)
    draws = emery.stack([init.orthogonal_(emery.empty(3, 3)) for _ in range(1000)])
    assert draws.mean(0).abs().max() < 0.08


def test_constants():
    weight = Parameter(emery.empty(2, 3))
    assert init.constant_(weight, 7).tolist() == [[7] * 3] * 2
    assert init.eye_(weight).tolist() == np.eye(2, 3).tolist()
    assert init.ones_(weight).all()
    assert not init.zeros_(weight).any()


def test_gains_match_torch(torch):
    for args in [
        ("conv2d",),
        ("tanh",),
        ("relu",),
        ("selu",),
        ("leaky_relu",),
        ("leaky_relu", 0.2),
    ]:
        assert init.calculate_gain(*args) == pytest.approx(torch.nn.init.calculate_gain(*args))


@pytest.mark.parametrize(
    "fill", [init.eye_, init.orthogonal_, init.xavier_normal_, init.kaiming_uniform_]
)
def test_a_vector_is_refused(fill):
    with pytest.raises(ValueError, match=r"\(3,\)"):
        fill(emery.empty(3))
