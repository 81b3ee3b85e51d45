import numpy as np
import pytest

import emery

FAMILIES = {
    "Normal": (lambda d, x: d.Normal(x, x[0].exp()), lambda x: x + 0.3),
    "Independent": (lambda d, x: d.Independent(d.Normal(x, x.exp()), 1), lambda x: x + 0.3),
    "Categorical-probs": (lambda d, x: d.Categorical(x.exp()), lambda x: x.argmax(-1)),
    "Categorical-logits": (
        lambda d, x: d.Categorical(logits=x),
        lambda x: x[:2, :1].long() * 0 + 2,
    ),
    "Bernoulli-probs": (lambda d, x: d.Bernoulli(x.sigmoid()), lambda x: (x > 0).double()),
    "Bernoulli-logits": (lambda d, x: d.Bernoulli(logits=x), lambda x: (x[0] > 0).double()),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_densities_entropies_divergences_and_gradients_match_torch(torch, family):
    make, value_for = FAMILIES[family]
    values = np.random.default_rng(0).standard_normal((2, 3, 4))

    def results(lib):
        x, y = (lib.tensor(array, requires_grad=True) for array in values)
        p, q = make(lib.distributions, x), make(lib.distributions, y)
        sample = p.sample((2,))
        assert not sample.requires_grad
        outputs = [
            p.log_prob(value_for(x.detach())),
            p.entropy(),
            lib.distributions.kl_divergence(p, q),
        ]
        grads = [lib.autograd.grad(out.sin().sum(), x, retain_graph=True)[0] for out in outputs]
        return [sample * 0, *outputs, *grads]

    for ours, theirs in zip(results(emery), results(torch), strict=True):
        np.testing.assert_allclose(
            ours.detach().numpy(), theirs.detach().numpy(), 1e-10, 1e-12, strict=True
        )


def test_samples_follow_their_distributions():
    from emery.distributions.categorical import Categorical

    choices = Categorical(logits=emery.tensor([[0, 0, -emery.inf], [-emery.inf, 0, np.log(3)]]))
    assert choices.sample((20_000,)).float().mean(0).tolist() == pytest.approx(
        [0.5, 1.75], abs=0.015
    )
    assert choices.entropy()[0].item() == pytest.approx(np.log(2))
    assert emery.distributions.Bernoulli(0.2).sample((20_000,)).mean().item() == pytest.approx(
        0.2, abs=0.01
    )
    scale = emery.tensor(3.0, requires_grad=True)
    emery.distributions.Normal(1, scale).rsample((20_000,)).var().backward()
    assert scale.grad.item() == pytest.approx(6, rel=0.03)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: d.Normal(0, 0),
        lambda d: d.Normal(emery.tensor(emery.nan), 1),
        lambda d: d.Categorical(),
        lambda d: d.Categorical(emery.tensor([0.5, -0.1])),
        lambda d: d.Categorical(logits=emery.tensor([0, emery.nan])),
        lambda d: d.Categorical(emery.ones(2)).log_prob(emery.tensor(2)),
        lambda d: d.Bernoulli(1.5),
        lambda d: d.Bernoulli(0.5).log_prob(emery.tensor(0.5)),
    ],
)
def test_bad_parameters_and_values_are_refused(call):
    with pytest.raises(ValueError, match=r"^(Normal|Categorical|Bernoulli): "):
        call(emery.distributions)


@pytest.mark.parametrize(
    "make",
    [
        lambda d, x: d.Uniform(-1 - x.exp(), 1 + x.square()),
        lambda d, x: d.MultivariateNormal(x, x.T @ x),
        lambda d, x: d.MultivariateNormal(x, precision_matrix=x.T @ x),
        lambda d, x: d.MultivariateNormal(x[0], scale_tril=x.exp().diag_embed()),
    ],
)
def test_uniform_and_multivariate_normal_match_torch_and_their_own_samples(torch, make):
    def results(lib):
        x = lib.tensor(np.random.default_rng(0).standard_normal((5, 3)), requires_grad=True)
        p = make(lib.distributions, x)
        values = [p.log_prob(x.detach().sin()), p.entropy(), p.mean, p.variance]
        sum(value.sum() for value in values).backward()
        return p, [value.detach().numpy() for value in (*values, x.grad)]

    p, ours = results(emery)
    for actual, expected in zip(ours, results(torch)[1], strict=True):
        np.testing.assert_allclose(actual, expected, 1e-9, 1e-12, strict=True)
    emery.manual_seed(0)
    scores = (p.sample((20000,)) - p.mean) / p.variance.sqrt()
    assert scores.mean(0).abs().max() < 0.04 and (scores.std(0) - 1).abs().max() < 0.03
