"""Walks a folder that has one subfolder for each class, whatever kind of file it holds."""

import os
from collections.abc import Callable, Iterable, Iterator

_SYSTEM_NAMES = {"__macosx", "desktop.ini", "thumbs.db"}


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind, unseen by the user."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def has_extension(path: str, extensions: str | Iterable[str]) -> bool:
    """Whether `path` ends in one of `extensions`, in any letter case."""
    endings = (extensions,) if isinstance(extensions, str) else tuple(extensions)
    name = path.lower()
    return name.endswith(endings) or name.endswith(tuple(map(str.lower, endings)))


def class_names(who: str, root: str | os.PathLike[str]) -> list[str]:
    """The sorted names of the visible subfolders, of which there must be at least one."""
    names = [entry.name for entry in _visible_entries(root) if entry.is_dir()]
    if not names:
        raise FileNotFoundError(f"{who}: {root} must have a subfolder for each class, but has none")
    return names


def labelled_files(
    root: str | os.PathLike[str], labels: Iterable[tuple[str, int]], accepts: Callable[[str], bool]
) -> list[tuple[str, int]]:
    """(path, label) of each accepted, visible file at any depth under each (subfolder, label).

    The order is torchvision's, the same on any file system: by class, then folder, then name.
    """
    return [
        (path, label)
        for name, label in sorted(labels)
        if os.path.isdir(top := os.path.join(root, name))
        for _, paths in sorted(_walk(top, frozenset([os.path.realpath(root)])))
        for path in paths
        if accepts(path)
    ]


def visible_files(root: str | os.PathLike[str]) -> Iterator[str]:
    """Every visible file at any depth. Each folder is read only when its turn comes."""
    return (path for _, paths in _walk(os.fspath(root), frozenset()) for path in paths)


def _walk(folder: str, ancestors: frozenset[str]) -> Iterator[tuple[str, list[str]]]:
    """Unlike `os.walk`, this reports unreadable folders, and follows links but not in circles."""
    if (real := os.path.realpath(folder)) in ancestors:
        return
    files = []
    for entry in _visible_entries(folder):
        if entry.is_dir():
            yield from _walk(entry.path, ancestors | {real})
        elif entry.is_file() or entry.is_symlink():  # A broken link is reported when it is read.
            files.append(entry.path)
    yield folder, files


def _visible_entries(folder: str | os.PathLike[str]) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((e for e in entries if not is_hidden(e.name)), key=lambda e: e.name)
