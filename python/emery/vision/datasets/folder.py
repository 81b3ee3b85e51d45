"""Data sets of files in a folder that has one subfolder for each class."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from emery.datasets._folders import class_names, has_extension, labelled_files
from emery.vision._pillow import pillow
from emery.vision.datasets.vision import Transform, VisionDataset

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: str | os.PathLike[str]) -> Any:
    """Decode an image as 8-bit RGB. As in torchvision, alpha and EXIF rotation are ignored."""
    return load_rgb(path)


def load_rgb(path: str | os.PathLike[str], least_side: int | None = None) -> Any:
    """`default_loader`, which may decode a JPEG at a smaller scale that keeps `least_side`."""
    images = pillow()
    with open(path, "rb") as file:
        try:
            image = images.open(file)
            if least_side:
                image.draft(None, (least_side, least_side))
            if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
                # Pillow would clip 16-bit grey at 255, which turns nearly everything white.
                image = images.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image.info.pop("transparency", None)  # Pillow warns before it drops a palette's alpha.
            return image.convert("RGB")
        except images.UnidentifiedImageError:
            cause = "it is in no format that Pillow knows"
        except Exception as error:  # Each of Pillow's decoders fails in its own ways.
            cause = str(error)
    raise OSError(f"ImageFolder: {path} is not a readable image: {cause}")


pil_loader = default_loader


class DatasetFolder(VisionDataset):
    """The files under `root`/class/, each read by `loader` when it is asked for.

    Files are chosen by `extensions`, in any letter case, or by `is_valid_file`; hidden ones never.
    `samples` lists (path, index into `classes`). A class with no files needs `allow_empty`.

    >>> sounds = DatasetFolder("sounds", emery.audio.load, (".wav", ".flac"))  # doctest: +SKIP
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root,
            class_to_idx=self.class_to_idx,
            extensions=extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self.targets = [target for _, target in self.samples]

    def find_classes(self, directory: str | os.PathLike[str]) -> tuple[list[str], dict[str, int]]:
        """The names of the classes, and their indices. Override it to choose or merge classes."""
        names = class_names(type(self).__name__, os.path.expanduser(directory))
        return names, {name: label for label, name in enumerate(names)}

    @classmethod
    def make_dataset(
        cls,
        directory: str | os.PathLike[str],
        class_to_idx: dict[str, int],
        extensions: Sequence[str] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        """(path, class index) for each sample."""
        if (extensions is None) == (is_valid_file is None):
            raise ValueError(f"{cls.__name__}: give one of extensions and is_valid_file")
        accepts = is_valid_file or (lambda path: has_extension(path, extensions or ()))
        samples = labelled_files(os.path.expanduser(directory), class_to_idx.items(), accepts)
        found = {label for _, label in samples}
        empty = [name for name, label in class_to_idx.items() if label not in found]
        if empty and not allow_empty:
            wanted = "valid files" if extensions is None else f"files ending in {extensions}"
            raise FileNotFoundError(
                f"{cls.__name__}: the classes {empty} in {directory} have no {wanted}; "
                "remove their folders, or pass allow_empty=True"
            )
        return samples

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """A `DatasetFolder` of images, like `root`/dog/1.jpg, which are decoded as RGB by Pillow.

    >>> ImageFolder("pets").class_to_idx  # doctest: +SKIP
    {'cat': 0, 'dog': 1}
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
