"""A convolutional GAN with a gradient penalty learns images that are bright on the left."""

import emery
import emery.nn as nn
from emery.autograd import Variable

emery.manual_seed(0)
LATENT, BATCH = 8, 32
PATTERN = emery.linspace(0.7, -0.7, 8).repeat(8, 1)


def real_batch():
    return (PATTERN + 0.1 * emery.randn(BATCH, 1, 8, 8)).clamp(-1, 1)


def initialise(module):
    name = module.__class__.__name__
    if name.find("Conv") != -1:
        nn.init.normal_(module.weight.data, 0.0, 0.02)
    elif name.find("BatchNorm") != -1:
        module.weight.data.normal_(1.0, 0.02)
        module.bias.data.fill_(0)


generator = nn.Sequential(
    nn.ConvTranspose2d(LATENT, 16, 4, 1, 0, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 1, 4, 2, 1),
    nn.Tanh(),
).apply(initialise)
discriminator = nn.Sequential(
    nn.Conv2d(1, 16, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True), nn.Conv2d(16, 1, 4), nn.Flatten(0)
).apply(initialise)

criterion = nn.BCEWithLogitsLoss()
optimizer_d = emery.optim.Adam(discriminator.parameters(), lr=2e-3, betas=(0.5, 0.999))
optimizer_g = emery.optim.Adam(generator.parameters(), lr=1e-3, betas=(0.5, 0.999))

for step in range(400):
    real = Variable(real_batch(), requires_grad=True)
    fake = generator(emery.randn(BATCH, LATENT, 1, 1))
    label = emery.full((BATCH,), 1.0, dtype=emery.float)

    discriminator.zero_grad()
    scores = discriminator(real)
    (slopes,) = emery.autograd.grad(scores, real, emery.ones_like(scores), create_graph=True)
    penalty = slopes.view(BATCH, -1).norm(2, dim=1).pow(2).mean()
    (criterion(scores, label) + penalty).backward()
    loss_d = criterion(discriminator(fake.detach()), label.fill_(0))
    loss_d.backward()
    optimizer_d.step()

    generator.zero_grad()
    loss_g = criterion(discriminator(fake), label.fill_(1))
    loss_g.backward()
    optimizer_g.step()
    if step % 100 == 0:
        print(f"step {step}  discriminator {loss_d.item():.3f}  generator {loss_g.item():.3f}")

with emery.no_grad():
    average = generator(emery.randn(256, LATENT, 1, 1)).mean(dim=(0, 1))
print(
    f"likeness {nn.functional.cosine_similarity(average.flatten(), PATTERN.flatten(), dim=0):.3f}"
)
