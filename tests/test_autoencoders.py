import numpy as np
import pytest

import emery
from emery import nn, optim
from emery.datasets import load_digits
from emery.decomposition import PCA
from emery.models import VAE, Autoencoder
from emery.training import Trainer
from tests.helpers import round_trip


@pytest.fixture(scope="module")
def digits():
    return emery.tensor(load_digits().images / 16).float().unsqueeze(1)


def train(model, loss, images, epochs):
    optimizer = optim.Adam(model.parameters(), 5e-3)
    Trainer(model, loss, optimizer, epochs=epochs, progress=False).fit((images, images))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 28, 28), (3, 1, 10), (2, 13, 6)])
@pytest.mark.parametrize(("channels", "hidden"), [((), ()), ((), (9, 8)), ((8, 8, 8), (16,))])
def test_any_image_comes_back_in_its_shape(shape, channels, hidden):
    images = emery.rand(4, *shape)
    plain, variational = (kind(shape, 3, channels, hidden) for kind in (Autoencoder, VAE))
    assert plain.encode(images).shape == variational.encode(images)[1].shape == (4, 3)
    outputs = plain(images), variational.reconstruct(images), variational.sample(4)
    assert {output.shape for output in outputs} == {images.shape}


@pytest.mark.parametrize("channels", [(), (8,)])
def test_autoencoder_beats_pca_on_unseen_digits(digits, channels):
    emery.manual_seed(0)
    seen, unseen = digits[::2], digits[1::2]
    model = Autoencoder((1, 8, 8), 2, channels, hidden=[64])
    train(model, nn.MSELoss(), seen, epochs=30)
    pca, rows = PCA(2).fit(seen.flatten(1)), unseen.flatten(1).numpy()
    pca_error = np.mean((pca.inverse_transform(pca.transform(rows)) - rows) ** 2)
    assert (model(unseen) - unseen).square().mean().item() < 0.95 * pca_error


def test_vae_learns_to_draw_varied_digits(digits):
    def distance_to_a_digit(images):
        return emery.cdist(images.flatten(1), digits.flatten(1)).min(1).values.mean()

    emery.manual_seed(0)
    model = VAE((1, 8, 8), 4, hidden=[64])
    train(model, model.loss, digits, epochs=20)
    samples = model.sample(200)
    assert distance_to_a_digit(samples) < 0.9 * distance_to_a_digit(digits.mean(0, keepdim=True))
    assert samples.std(0).mean() > 0.3 * digits.std(0).mean()


@pytest.mark.parametrize("beta", [1.0, 4.0])
def test_vae_loss_is_the_negative_elbo(torch, beta):
    model, images = VAE((2, 3, 3), 4).double(), emery.rand(5, 2, 3, 3).double()
    output = model(images)
    logits, mean, log_variance = (torch.tensor(t.detach().numpy()) for t in output)
    laws = torch.distributions
    pixels = laws.Bernoulli(logits=logits, validate_args=False)
    divergence = laws.kl_divergence(laws.Normal(mean, log_variance.exp().sqrt()), laws.Normal(0, 1))
    expected = (beta * divergence.sum() - pixels.log_prob(torch.tensor(images.numpy())).sum()) / 5
    assert model.loss(output, images, beta).item() == pytest.approx(expected.item(), rel=1e-12)


def test_vae_draws_codes_from_the_encoded_gaussian():
    emery.manual_seed(0)
    model = VAE((1, 1, 1), 1, hidden=[]).eval()
    nn.init.constant_(model.encoder[-1].bias, 2.0)
    model.decoder = nn.Identity()
    codes = model(emery.zeros(20_000, 1, 1, 1)).logits
    assert (codes.mean().item(), codes.var().item()) == pytest.approx((2, np.exp(2)), rel=0.04)


@pytest.mark.parametrize("kind", [Autoencoder, VAE])
def test_saved_without_pickle(kind):
    model, codes = kind((2, 7, 5), 3, [4], [6]), emery.randn(2, 3)
    assert round_trip(model).decode(codes).equal(model.decode(codes))


def test_samples_follow_a_generator():
    model = VAE((1, 4, 4), 2).double()
    first, second = (model.sample(3, emery.Generator().manual_seed(1)) for _ in range(2))
    assert first.equal(second)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Autoencoder((28, 28)), "Autoencoder: image_shape must be"),
        (lambda _: VAE((1, 4, 4), 0), "VAE: code_size must be"),
        (lambda model: model(emery.zeros(3, 4, 4)), r"VAE: .* has shape \(3, 4, 4\)"),
        (lambda model: model.decode(emery.zeros(2)), r"codes must have shape \(N, 2\)"),
        (lambda model: model.sample(-1), "count must be"),
        (lambda model: model.loss(model(x := -emery.ones(1, 1, 4, 4)), x), r"in \[0, 1\]"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(VAE((1, 4, 4), 2))
