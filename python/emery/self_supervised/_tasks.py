"""The pretext tasks. Each turns a batch of images into puzzles and their answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import emery
from emery import Tensor
from emery._parameters import check_argument, integer
from emery.nn import functional as F
from emery.self_supervised._images import Batches, ImageSet


class PretextTask(ABC):
    """Puzzles made from a set of images. A subclass defines `puzzles` and sets `output_shape`.

    Args:
        images: An array or tensor, (N, H, W), (N, C, H, W) or (N, H, W, C), or a Dataset of
            equally large images. Labels are ignored, and uint8 is scaled to [0, 1].

    Attributes:
        image_shape: (C, H, W).
        output_shape: The shape of what a network gives for one puzzle, with classes first.
    """

    output_shape: tuple[int, ...]

    def __init__(self, images: Any) -> None:
        self.images = ImageSet(type(self).__name__, images)
        self.image_shape = tuple(self.images.example.shape[1:])

    @abstractmethod
    def puzzles(self, images: Tensor) -> tuple[Tensor, ...]:
        """`(*views, answers)` for floats (N, C, H, W). The encoder reads each view separately."""

    def loss(self, output: Tensor, answers: Tensor) -> Tensor:
        return F.cross_entropy(output, answers)

    def batches(self, batch_size: int = 64, shuffle: bool = True) -> Batches:
        """`(*views, answers)` for each batch of the set, drawn afresh on every pass."""
        return Batches(self.images, batch_size, shuffle, lambda images, *_: self.puzzles(images))

    def _need_side(self, least: int) -> None:
        if min(self.image_shape[1:]) < least:
            raise ValueError(
                f"{type(self).__name__}: needs images of at least {least} x {least} pixels, "
                f"but their (C, H, W) is {self.image_shape}"
            )


class Rotation(PretextTask):
    """By how many quarter turns, anticlockwise, was the image rotated? (Gidaris et al., 2018.)

    An oblong image is cut to its central square, since its shape would give the answer away.

    >>> turned, turns = Rotation(emery.rand(9, 8, 8)).puzzles(emery.rand(5, 1, 8, 8))
    >>> turned.shape, turns.shape
    (emery.Size([5, 1, 8, 8]), emery.Size([5]))
    """

    output_shape = (4,)

    def puzzles(self, images: Tensor) -> tuple[Tensor, Tensor]:
        count, _, height, width = images.shape
        side = min(height, width)
        square = images.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side)
        turns = emery.randint(4, (count,))
        every_turn = emery.stack([square.rot90(k, (2, 3)) for k in range(4)])
        return every_turn[turns, emery.arange(count)], turns


class Jigsaw(PretextTask):
    """Where did each tile of a shuffled image come from? (After Noroozi and Favaro, 2016.)

    The image is cut into `grid` x `grid` tiles, which are put back in a random order; the pixels
    left over at the bottom and right become 0. The answer gives, for each place in reading order,
    the place that its tile came from.

    >>> shuffled, origins = Jigsaw(emery.rand(9, 8, 8), grid=2).puzzles(emery.rand(5, 1, 8, 8))
    >>> shuffled.shape, origins.shape
    (emery.Size([5, 1, 8, 8]), emery.Size([5, 4]))
    """

    def __init__(self, images: Any, grid: int = 3) -> None:
        check_argument("Jigsaw", "grid", grid, integer(2))
        super().__init__(images)
        self._need_side(grid)
        self.grid = grid
        self.output_shape = (grid * grid, grid * grid)

    def puzzles(self, images: Tensor) -> tuple[Tensor, Tensor]:
        count, _, height, width = images.shape
        origins = emery.rand(count, self.grid**2).argsort(1)
        tiles = _tiles(images, self.grid)[emery.arange(count).unsqueeze(1), origins]
        rows = tiles.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 4, 2, 5)
        joined = rows.flatten(4, 5).flatten(2, 3)
        return F.pad(joined, (0, width % self.grid, 0, height % self.grid)), origins


class RelativePosition(PretextTask):
    """Which of its eight neighbours is paired with the central patch? (Doersch et al., 2015.)

    The patches are the tiles of a 3 x 3 grid, less `gap` pixels in height and in width, so that
    lines which run on across a border do not give the answer away. Neighbours count from 0 to 7
    in reading order. The encoder must accept patches as well as whole images.

    >>> centres, others, places = RelativePosition(emery.rand(9, 15, 15)).puzzles(
    ...     emery.rand(5, 1, 15, 15)
    ... )
    >>> centres.shape, places.shape
    (emery.Size([5, 1, 4, 4]), emery.Size([5]))
    """

    output_shape = (8,)

    def __init__(self, images: Any, gap: int = 1) -> None:
        check_argument("RelativePosition", "gap", gap, integer(0))
        super().__init__(images)
        self._need_side(3 * (gap + 1))
        self.gap = gap

    def puzzles(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tiles, centre = _tiles(images, 3), 4
        top, left = emery.randint(self.gap + 1, (2,)).tolist()
        patches = tiles.narrow(3, top, tiles.shape[3] - self.gap)
        patches = patches.narrow(4, left, tiles.shape[4] - self.gap)
        places = emery.randint(8, (len(images),))
        neighbours = patches[emery.arange(len(images)), places + (places >= centre)]
        return patches[:, centre], neighbours, places


class Colorization(PretextTask):
    """What colours did the grey image have? (After Zhang et al., 2016.)

    The puzzle is the RGB image's luma, in all three channels so that the encoder can later read
    colour. The answer is blue and red less the luma, averaged over `grid` x `grid` cells, and
    the loss is its squared error.

    >>> grey, chroma = Colorization(emery.rand(9, 3, 16, 16)).puzzles(emery.rand(5, 3, 16, 16))
    >>> grey.shape, chroma.shape
    (emery.Size([5, 3, 16, 16]), emery.Size([5, 2, 8, 8]))
    """

    def __init__(self, images: Any, grid: int = 8) -> None:
        check_argument("Colorization", "grid", grid, integer(1))
        super().__init__(images)
        if self.image_shape[0] != 3 or self._looks_grey():
            found = "have three equal channels" if self.image_shape[0] == 3 else "are not RGB"
            raise ValueError(
                f"Colorization: needs RGB images, since grey ones hold no colour to predict, but "
                f"these, of shape {self.image_shape}, {found}; try Rotation or Jigsaw"
            )
        self.grid = grid
        self.output_shape = (2, grid, grid)

    def puzzles(self, images: Tensor) -> tuple[Tensor, Tensor]:
        red, green, blue = images.split(1, dim=1)
        luma = 0.299 * red + 0.587 * green + 0.114 * blue  # The weights of ITU-R BT.601.
        chroma = emery.cat([blue, red], dim=1) - luma
        return luma.expand_as(images), F.adaptive_avg_pool2d(chroma, self.grid)

    def loss(self, output: Tensor, answers: Tensor) -> Tensor:
        return F.mse_loss(output, answers.to(output.dtype))

    def _looks_grey(self) -> bool:
        """Whether no image has colour. A set in colour is cleared by its first such image."""
        batches = Batches(self.images, 64, False, lambda images, *_: images.unbind(1))
        return all(red.equal(green) and red.equal(blue) for red, green, blue in batches)


def _tiles(images: Tensor, grid: int) -> Tensor:
    """(N, C, H, W) as (N, grid * grid, C, H // grid, W // grid), in reading order."""
    count, channels, height, width = images.shape
    tall, wide = height // grid, width // grid
    cut = images[:, :, : grid * tall, : grid * wide].reshape(
        count, channels, grid, tall, grid, wide
    )
    return cut.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
