import copy

import numpy as np
import pytest
from scipy import special, stats

import emery
from emery import nn
from emery.models import MLP, Ensemble, GaussianHead, gaussian_loss
from emery.training import Trainer
from tests.helpers import round_trip


def make_trainer(model, loss, epochs=25):
    adam = emery.optim.Adam(model.parameters(), 0.01)
    cosine = emery.optim.lr_scheduler.CosineAnnealingLR(adam, epochs)
    return Trainer(model, loss, adam, epochs=epochs, scheduler=cosine, progress=False)


def outputs(ensemble, x):
    return np.array([one.eval()(x).detach().numpy() for one in ensemble.members], np.float64)


@pytest.mark.parametrize("logits", [1, 4])
@pytest.mark.parametrize("scale", [1, 1000])
def test_entropies_match_scipy(logits, scale):
    ensemble = Ensemble(MLP(3, logits, dropout=0.5).double() for _ in range(4))
    x = emery.randn(20, 3).double() * scale
    doubt, raw = ensemble.classify(x.numpy()), outputs(ensemble, x)
    each = special.softmax(raw, -1) if logits > 1 else special.expit(np.dstack([-raw, raw]))
    mean = each.mean(0)
    np.testing.assert_allclose(doubt.prediction, mean, atol=1e-12)
    np.testing.assert_allclose(doubt.total, stats.entropy(mean, axis=-1), atol=1e-12)
    divergences = special.rel_entr(each, mean + 1e-300).sum(-1)
    np.testing.assert_allclose(doubt.epistemic, divergences.mean(0), atol=1e-12)


def test_variances_add_up_to_that_of_the_mixture():
    ensemble, x = Ensemble(GaussianHead(3, 2) for _ in range(4)), emery.randn(20, 3)
    doubt, (means, variances) = ensemble.regress(x), np.moveaxis(outputs(ensemble, x), 2, 0)
    second_moment = (variances + means**2).mean(0)
    np.testing.assert_allclose(doubt.prediction, means.mean(0), atol=1e-6)
    np.testing.assert_allclose(doubt.aleatoric, variances.mean(0), rtol=1e-5)
    np.testing.assert_allclose(doubt.total, second_moment - means.mean(0) ** 2, rtol=1e-5)


def test_the_loss_is_the_negative_log_density():
    head, target = GaussianHead(3), emery.randn(20)
    output = head(emery.randn(20, 3)).detach()
    mean, variance = output.numpy()[:, :, 0].T
    expected = -stats.norm.logpdf(target.numpy(), mean, variance**0.5).mean()
    assert gaussian_loss(output, target).item() == pytest.approx(expected, rel=1e-5)
    assert gaussian_loss(head(emery.randn(20, 3) * 1e4), target).isfinite()


def test_variances_follow_the_noise_and_the_distance_from_the_data():
    x = emery.rand(1500, 1) * 4 - 2
    y = emery.sin(2 * x) + (0.3 + 0.1 * x) * emery.randn_like(x)
    ensemble = Ensemble.from_seeds(
        lambda: make_trainer(GaussianHead(1, hidden=[32, 32]), gaussian_loss), (x, y)
    )
    inside = emery.tensor([[-1.5], [0], [1.5]])
    near, far, farther = (ensemble.regress(inside[::2] * scale) for scale in (1, 3, 6))
    np.testing.assert_allclose(ensemble.regress(inside).aleatoric.sqrt(), 0.3 + 0.1 * inside, 0.2)
    assert (far.epistemic > 10 * near.epistemic).all()
    assert (farther.epistemic > far.epistemic).all()


def test_entropies_follow_the_overlap_and_the_distance_from_the_data():
    labels = emery.arange(600) % 2
    x = emery.randn(600, 2) * emery.tensor([1, 0.1])
    x[:, 0] += 2 * labels - 1
    ensemble = Ensemble.from_seeds(
        lambda: make_trainer(MLP(2, 2, [32]), nn.CrossEntropyLoss(), epochs=15), (x, labels)
    )
    near = ensemble.classify([[0.0, 0], [1, 0], [2.5, 0]])
    truth = stats.bernoulli.entropy(special.expit([0, 2, 5]))
    np.testing.assert_allclose(near.aleatoric, truth, atol=0.08)
    far = ensemble.classify([[0.0, 20], [0, -20]])
    assert far.epistemic.min() > 10 * near.epistemic.max()


def test_seeds_decide_the_members_and_leave_the_generator_alone():
    x, before = emery.ones(8, 2), emery.get_rng_state()
    first, second = (
        Ensemble.from_seeds(
            lambda: make_trainer(GaussianHead(2), gaussian_loss, 1), (x, x[:, 0]), seeds=seeds
        )
        for seeds in ([1, 2], [2, 1])
    )
    assert emery.equal(emery.get_rng_state(), before)
    np.testing.assert_equal(outputs(first, x), outputs(second, x)[::-1])
    assert first.regress(x).epistemic.min() > 0


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_an_ensemble_of_ready_models_is_saved(duplicate):
    ensemble, x = Ensemble(GaussianHead(3, 2, [4]) for _ in range(2)), emery.randn(5, 3)
    np.testing.assert_equal(outputs(duplicate(ensemble), x), outputs(ensemble, x))


def test_misuse_is_explained():
    layer, x = nn.Linear(2, 2), emery.ones(3, 2)
    for members in ([layer], [layer, layer]):
        with pytest.raises(ValueError, match="each a network of its own"):
            Ensemble(members)
    with pytest.raises(TypeError, match="must be modules"):
        Ensemble([layer, "other"])
    with pytest.raises(ValueError, match="seeds, all different"):
        Ensemble.from_seeds(list, (x, x), seeds=[1, 1])
    with pytest.raises(TypeError, match="must return a Trainer, not Linear"):
        Ensemble.from_seeds(lambda: layer, (x, x))
    with pytest.raises(ValueError, match="as a GaussianHead gives"):
        Ensemble([layer, nn.Linear(2, 2)]).regress(x)
    with pytest.raises(ValueError, match="classify needs logits"):
        Ensemble([GaussianHead(2), GaussianHead(2)]).classify(x)


def test_members_may_not_share_a_checkpoint(tmp_path):
    def train(name):
        def make():
            path = tmp_path / name.format(emery.initial_seed())
            return Trainer(MLP(1, 1, [2]), nn.MSELoss(), epochs=1, checkpoint=path, progress=False)

        return Ensemble.from_seeds(make, (emery.ones(4, 1), emery.ones(4, 1)), seeds=[0, 1])

    with pytest.raises(ValueError, match="a checkpoint of its own"):
        train("shared")
    first, second = train("member-{}").members
    assert not emery.equal(first.layers[1].weight, second.layers[1].weight)


def test_members_keep_their_modes():
    ensemble = Ensemble([MLP(1, 2, [2]), MLP(1, 2, [2]).eval()])
    ensemble.classify(emery.ones(3, 1))
    assert [member.training for member in ensemble.members] == [True, False]
