"""Finds the images, texts or recordings in a folder, without reading them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

from emery.datasets._folders import class_names, has_extension, visible_files
from emery.datasets._idx import is_idx_name
from emery.modelling._sources import Source
from emery.vision.datasets.folder import IMG_EXTENSIONS

EXTENSIONS = {
    "images": (*IMG_EXTENSIONS, ".gif"),
    "recordings": (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"),
    "texts": (".txt", ".md", ".eml"),
}
MAX_FILES = 100_000
MAX_FILE_BYTES = 100_000_000
MAX_TEXT_BYTES = 200_000_000  # Texts stay in memory as they are, unlike images and recordings.

_STRAY_SHARE = 0.1  # Up to this share, files of another kind are notes and covers, not data.
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}
_EXAMPLES_SHOWN = 3


class Listing(NamedTuple):
    """Files of one kind, each with the name of its subfolder, and a note on what was skipped."""

    kind: str
    paths: list[str]
    labels: list[str]
    notes: list[str]


def is_class_folder(path: object) -> bool:
    """Whether `path` is a folder to be read by subfolder, which one with IDX files is not."""
    if not isinstance(path, str | os.PathLike) or path in ("digits", "iris"):
        return False
    return os.path.isdir(path) and not any(map(is_idx_name, os.listdir(path)))


def is_input(path: Source, root: Source) -> bool:
    """Whether there is an image, a recording or a text at `path`, inside the folder `root`."""
    if not (os.path.isfile(path) and is_class_folder(root)):
        return False
    files = itertools.islice(visible_files(root), MAX_FILES)
    inputs = (file for file in files if has_extension(file, itertools.chain(*EXTENSIONS.values())))
    return any(os.path.exists(file) and os.path.samefile(file, path) for file in inputs)


def list_classes(root: Source) -> Listing:
    """The files to train on. Their kind is the commonest one in the subfolders."""
    names = class_names("train", root)
    _refuse_splits(root, names)
    files = _subfolder_of_each("train", root)
    inside = {path: name for path, name in files.items() if name}
    kind = _commonest_kind(root, list(inside))
    listing = _select("train", root, kind, inside)
    if len(classes := set(listing.labels)) < 2:
        raise ValueError(
            f"train: {root} must have {kind} of at least two classes, each in a subfolder, "
            f"but only {classes.pop()!r} has any"
        )
    loose, empty = files.keys() - inside.keys(), set(names) - classes
    listing.notes.extend(_skipped("files outside the subfolders", loose))
    listing.notes.extend(_skipped(f"subfolders without {kind}", empty))
    return listing


def list_inputs(source: Source, kind: str) -> Listing:
    """One file, or a folder's files of this kind at any depth. Loose files are labelled ""."""
    if os.path.isdir(source):
        return _select("predict", source, kind, _subfolder_of_each("predict", source))
    os.stat(source)  # A misspelt folder is reported as missing, not as a file of the wrong kind.
    return _select("predict", source, kind, {os.fspath(source): ""})


def first_few(items: Sequence[str], separator: str = ", ") -> str:
    more = len(items) - _EXAMPLES_SHOWN
    return separator.join([*items[:_EXAMPLES_SHOWN], *[f"and {more:,} more"] * (more > 0)])


def _subfolder_of_each(who: str, root: Source) -> dict[str, str]:
    paths = sorted(itertools.islice(visible_files(root), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise ValueError(f"{who}: the limit is {MAX_FILES:,} files, but {root} has more")
    start = len(os.path.join(root, ""))
    return {path: os.path.dirname(path[start:]).partition(os.sep)[0] for path in paths}


def _select(who: str, root: Source, kind: str, files: dict[str, str]) -> Listing:
    paths = [path for path in files if has_extension(path, EXTENSIONS[kind])]
    if not paths:
        raise ValueError(f"{who}: the model takes {_describe(kind)}, but finds none in {root}")
    _check_size(who, root, kind, paths)
    notes = _skipped(f"files that are not {kind}", files.keys() - paths)
    return Listing(kind, paths, [files[path] for path in paths], notes)


def _refuse_splits(root: Source, names: list[str]) -> None:
    """Otherwise the model would learn to tell training files from test files."""
    training = [name for name in names if name.lower().startswith("train")]
    if training and {name.lower() for name in names} <= _SPLIT_NAMES:
        raise ValueError(
            f"train: the subfolders of {root} must be classes, but {', '.join(names)} are parts "
            f"of a split; train on {os.path.join(root, training[0])}, and score another part "
            "with emery predict"
        )


def _commonest_kind(root: Source, paths: list[str]) -> str:
    by_kind = {
        kind: found
        for kind, extensions in EXTENSIONS.items()
        if (found := [path for path in paths if has_extension(path, extensions)])
    }
    if not by_kind:
        if idx := [path for path in paths if is_idx_name(os.path.basename(path))]:
            raise ValueError(
                f"train: {root} has no IDX files; there are some in {os.path.dirname(idx[0])}"
            )
        raise ValueError(
            f"train: the subfolders of {root} must hold {' or '.join(map(_describe, EXTENSIONS))}, "
            f"but hold {first_few(paths) or 'no files'}"
        )
    commonest = max(by_kind, key=lambda kind: len(by_kind[kind]))
    if len(by_kind[commonest]) < (1 - _STRAY_SHARE) * sum(map(len, by_kind.values())):
        mix = (f"{kind} ({len(found):,}, such as {found[0]})" for kind, found in by_kind.items())
        raise ValueError(
            f"train: {root} must hold one kind of file, but mixes {' and '.join(mix)}; "
            "keep each kind in a folder of its own"
        )
    return commonest


def _check_size(who: str, root: Source, kind: str, paths: list[str]) -> None:
    sizes = [os.path.getsize(path) for path in paths]
    if (largest := max(sizes)) > MAX_FILE_BYTES:
        raise ValueError(
            f"{who}: the limit is {MAX_FILE_BYTES:,} bytes for a file, "
            f"but {paths[sizes.index(largest)]} has {largest:,}"
        )
    if kind == "texts" and sum(sizes) > MAX_TEXT_BYTES:
        raise ValueError(
            f"{who}: the limit is {MAX_TEXT_BYTES:,} bytes of text, but {root} has {sum(sizes):,}"
        )


def _describe(kind: str) -> str:
    return f"{kind} ({' '.join(EXTENSIONS[kind])})"


def _skipped(what: str, names: set[str]) -> list[str]:
    return [f"Skipped {what} ({len(names):,}): {first_few(sorted(names))}"] if names else []
