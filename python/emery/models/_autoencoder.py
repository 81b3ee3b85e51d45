from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

import emery
from emery import Tensor, nn
from emery._parameters import SIZE, SIZES, Rule, check_argument
from emery.models._cnn import IMAGE_SHAPE, check_images
from emery.models._mlp import dense_layers
from emery.models._ready import ReadyModel
from emery.nn import functional as F

Shape = tuple[int, int, int]


class _Coder(ReadyModel):
    """An encoder, and a decoder that mirrors it."""

    _rules: ClassVar[dict[str, Rule]] = {
        "image_shape": IMAGE_SHAPE,
        "code_size": SIZE,
        "channels": SIZES,
        "hidden": SIZES,
    }
    _outputs_per_code: ClassVar[int]
    image_shape: Shape
    code_size: int

    def __init__(
        self,
        image_shape: Sequence[int],
        code_size: int = 32,
        channels: Sequence[int] = (),
        hidden: Sequence[int] = (256,),
    ) -> None:
        super().__init__()
        self._configure(
            image_shape=image_shape, code_size=code_size, channels=channels, hidden=hidden
        )
        maps = [self.image_shape]
        for depth in channels:
            _, height, width = maps[-1]
            maps.append((depth, (height + 1) // 2, (width + 1) // 2))
        self.encoder = _encoder(maps, hidden, self._outputs_per_code * code_size)
        self.decoder = _decoder(code_size, hidden[::-1], maps[::-1])
        self._mark_built()

    def _run_encoder(self, images: Tensor) -> Tensor:
        check_images(type(self).__name__, images, self.image_shape)
        output: Tensor = self.encoder(images)
        return output

    def _run_decoder(self, codes: Tensor) -> Tensor:
        if codes.shape[1:] != (self.code_size,):
            raise ValueError(
                f"{type(self).__name__}: the codes must have shape (N, {self.code_size}), "
                f"but have {tuple(codes.shape)}"
            )
        output: Tensor = self.decoder(codes)
        return output


class Autoencoder(_Coder):
    """Squeezes images (N, C, H, W) into codes (N, code_size), and rebuilds them from those.

    The output is unbounded, so images may be on any scale. Train it with `nn.MSELoss()`, and the
    images as their own targets.

    Args:
        image_shape: (C, H, W), of any size.
        code_size: The number of values that describe one image.
        channels: The width of each 3 x 3 convolution, which halves the height and the width.
            With none, the network is dense.
        hidden: The width of each hidden dense layer of the encoder. The decoder mirrors both.

    >>> model = Autoencoder((3, 20, 9), code_size=4, channels=[8, 16])
    >>> codes = model.encode(emery.zeros(5, 3, 20, 9))
    >>> codes.shape, model.decode(codes).shape
    (emery.Size([5, 4]), emery.Size([5, 3, 20, 9]))
    """

    _outputs_per_code = 1

    def encode(self, images: Tensor) -> Tensor:
        return self._run_encoder(images)

    def decode(self, codes: Tensor) -> Tensor:
        return self._run_decoder(codes)

    def forward(self, input: Tensor) -> Tensor:
        return self.decode(self.encode(input))


class VAEOutput(NamedTuple):
    """The pixels' logits, decoded from one draw of each image's Gaussian, and those Gaussians."""

    logits: Tensor
    mean: Tensor
    log_variance: Tensor


class VAE(_Coder):
    """A variational autoencoder (Kingma and Welling, 2014) of images with values in [0, 1].

    It encodes an image as a Gaussian over codes, and holds those near the standard normal, so that
    a random code decodes to a new image. The arguments are those of `Autoencoder`. Train it with
    `VAE.loss`, and the images as their own targets.

    >>> model, images = VAE((1, 8, 8), code_size=4), emery.rand(5, 1, 8, 8)
    >>> model.loss(model(images), images).shape, model.sample(3).shape
    (emery.Size([]), emery.Size([3, 1, 8, 8]))
    """

    _outputs_per_code = 2

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of each image's code, both (N, code_size)."""
        mean, log_variance = self._run_encoder(images).chunk(2, dim=1)
        return mean, log_variance

    def decode(self, codes: Tensor) -> Tensor:
        return self._run_decoder(codes).sigmoid()

    def forward(self, input: Tensor) -> VAEOutput:
        # It draws in evaluation mode too, or the validation loss would not be a bound.
        mean, log_variance = self.encode(input)
        codes = mean + emery.randn_like(mean) * (log_variance / 2).exp()
        return VAEOutput(self._run_decoder(codes), mean, log_variance)

    def reconstruct(self, images: Tensor) -> Tensor:
        """The images, decoded from their mean codes."""
        return self.decode(self.encode(images)[0])

    def sample(self, count: int, generator: emery.Generator | None = None) -> Tensor:
        """`count` new images, (count, C, H, W)."""
        check_argument("VAE.sample", "count", count, SIZE)
        dtype = next(self.parameters()).dtype
        with emery.no_grad():
            return self.decode(emery.randn(count, self.code_size, generator=generator, dtype=dtype))

    @staticmethod
    def loss(output: VAEOutput, images: Tensor, beta: float = 1.0) -> Tensor:
        """The negative evidence lower bound, in nats per image.

        It is the pixels' binary cross-entropy, plus `beta` times the Kullback-Leibler divergence
        of the code's Gaussian from the standard normal.
        """
        low, high = images.min().item(), images.max().item()
        if low < 0 or high > 1:
            raise ValueError(
                f"VAE.loss: the images' values must be in [0, 1], but run from {low:g} to "
                f"{high:g}; scale them to that range, and do not normalise them"
            )
        logits, mean, log_variance = output
        mismatch = F.binary_cross_entropy_with_logits(logits, images, reduction="sum")
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return (mismatch + beta * divergence) / len(images)


def _encoder(maps: Sequence[Shape], hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """From the first of `maps`, through the others and the hidden layers, to a vector."""
    layers: list[nn.Module] = []
    for before, after in pairwise(maps):
        layers += [nn.Conv2d(before[0], after[0], 3, stride=2, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, *dense_layers([math.prod(maps[-1]), *hidden], outputs, 0.0))


def _decoder(inputs: int, hidden: Sequence[int], maps: Sequence[Shape]) -> nn.Sequential:
    """From a vector, through the hidden layers and each of `maps`, to the last of those."""
    layers = [*dense_layers([inputs, *hidden], math.prod(maps[0]), 0.0), nn.Unflatten(1, maps[0])]
    for before, (depth, height, width) in pairwise(maps):
        # Resizing reaches odd sizes too, and leaves none of a transposed convolution's chequers.
        layers += [
            nn.ReLU(),
            nn.Upsample((height, width)),
            nn.Conv2d(before[0], depth, 3, padding=1),
        ]
    return nn.Sequential(*layers)
