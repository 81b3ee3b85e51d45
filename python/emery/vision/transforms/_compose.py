"""Chains of transforms, and their application to a whole batch."""

from collections.abc import Callable, Sequence
from typing import Any

from emery.vision.transforms._base import Transform

Step = Callable[[Any], Any]


class Compose:
    """Applies transforms in turn.

    >>> from emery.vision import transforms
    >>> prepare = Compose([transforms.ToTensor(), transforms.Normalize([0.5], [0.5])])
    >>> prepare(np.array([[0, 255]], np.uint8))
    tensor([[[-1.,  1.]]])
    """

    def __init__(self, transforms: Sequence[Step]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        steps = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({steps}\n)"


class Lambda:
    """Applies a function."""

    def __init__(self, lambd: Step) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda: needs a function, but got {type(lambd).__name__}")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def split_for_batches(transform: Step | None) -> tuple[Compose, Compose]:
    """The leading steps that can take a whole batch, and the rest."""
    steps = [] if transform is None else _steps(transform)
    count = 0
    for step in steps:
        if not (isinstance(step, Transform) and step._takes_batches()):
            break
        count += 1
    return Compose(steps[:count]), Compose(steps[count:])


def _steps(transform: Step) -> list[Step]:
    if type(transform) is Compose:
        return [step for part in transform.transforms for step in _steps(part)]
    return [transform]
