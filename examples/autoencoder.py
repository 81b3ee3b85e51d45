"""Compress Fashion-MNIST with autoencoders and with PCA, then draw new clothes with a VAE.

Run `python examples/autoencoder.py FOLDER`, where FOLDER holds the data set's IDX files.
To try other settings, pass `--validate`: it scores the last 5,000 training images instead.
"""

import argparse
import math

import emery
from emery import nn, optim
from emery.decomposition import PCA
from emery.models import VAE, Autoencoder
from emery.training import Trainer
from emery.vision import datasets, utils

SHAPE, CODE_SIZE, BATCH = (1, 28, 28), 16, 100


def read(folder, train):
    return datasets.FashionMNIST(folder, train).data.unsqueeze(1) / 255


def train(model, loss, images, epochs):
    optimizer = optim.Adam(model.parameters())
    steps = epochs * math.ceil(len(images) / BATCH)
    cycle = optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps)
    settings = {"scheduler": cycle, "schedule_by": "step", "progress": False}
    trainer = Trainer(model, loss, optimizer, epochs=epochs, batch_size=BATCH, **settings)
    trainer.fit((images, images))
    return trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", default="vae-samples.png", help="where to save the grid")
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()

    images = read(options.folder, train=True)
    if options.validate:
        images, held_out = images[:-5000], images[-5000:]
    else:
        held_out = read(options.folder, train=False)

    def report(name, rebuilt):
        error = (rebuilt.reshape(held_out.shape) - held_out).square().mean()
        print(f"{name:26} mean squared error {error:.4f}")

    pca = PCA(CODE_SIZE).fit(images.flatten(1))
    report("PCA", emery.as_tensor(pca.inverse_transform(pca.transform(held_out.flatten(1)))))

    emery.manual_seed(options.seed)
    for name, channels in {"Dense": (), "Convolutional": (16, 32)}.items():
        model = Autoencoder(SHAPE, CODE_SIZE, channels)
        trainer = train(model, nn.MSELoss(), images, epochs=5)
        report(f"{name} autoencoder", trainer.predict(held_out))

    vae = VAE(SHAPE, CODE_SIZE, hidden=(512, 256))
    trainer = train(vae, vae.loss, images, epochs=10)
    with emery.no_grad():
        report("VAE", vae.reconstruct(held_out))
    print(f"The VAE's loss is {trainer.evaluate((held_out, held_out))['loss']:.1f} nats an image")
    utils.save_image(vae.sample(64), options.samples, nrow=16)


if __name__ == "__main__":
    main()
