"""Labelled documents, one to a file."""

import io
import os
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from emery._bunch import Bunch
from emery._parameters import (
    BOOLEAN,
    NONE,
    SEED,
    Seed,
    check_argument,
    instance_of,
    make_random_state,
    one_of,
)
from emery.datasets._folders import class_names, has_extension, is_hidden, labelled_files

_IMDB_URL = "http://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
_IMDB_CHECKSUM = "sha256:c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"
_IMDB_ARCHIVE = "aclImdb_v1.tar.gz"
_SENTIMENTS = ("neg", "pos")

_NAMES = NONE | instance_of("a list of strings", list, tuple, set)


def load_files(
    container_path: str | os.PathLike[str],
    *,
    description: str | None = None,
    categories: list[str] | None = None,
    load_content: bool = True,
    shuffle: bool = True,
    encoding: str | None = None,
    decode_error: str = "strict",
    random_state: Seed = 0,
    allowed_extensions: list[str] | None = None,
) -> Bunch:
    """Read the files in a folder that has one subfolder for each category.

    The result has `filenames`, `target` (indices into `target_names`), `DESCR` and, with
    `load_content`, `data`: a list of bytes or, given an `encoding`, of strings. `categories` and
    `allowed_extensions`, such as [".txt"], limit what is read. Hidden files are left out.

    >>> load_files("letters", encoding="utf-8").target_names  # doctest: +SKIP
    ['complaints', 'thanks']
    """
    who = "load_files"
    check_argument(who, "categories", categories, _NAMES)
    check_argument(who, "allowed_extensions", allowed_extensions, _NAMES)
    check_argument(who, "load_content", load_content, BOOLEAN)
    check_argument(who, "decode_error", decode_error, one_of("strict", "ignore", "replace"))
    names = class_names(who, container_path)
    if categories is not None:
        if missing := sorted(set(categories) - set(names)):
            raise ValueError(f"{who}: {container_path} has no folders {missing}, only {names}")
        names = sorted(set(categories))
    files = labelled_files(
        container_path,
        [(name, label) for label, name in enumerate(names)],
        lambda path: allowed_extensions is None or has_extension(path, allowed_extensions),
    )
    result = _arrange(who, files, shuffle, random_state)
    result.update(target_names=names, DESCR=description)
    if load_content:
        paths = result.filenames.tolist()
        result.data = [
            _decode(who, path, Path(path).read_bytes(), encoding, decode_error) for path in paths
        ]
    return result


def load_imdb(
    root: str | os.PathLike[str],
    *,
    subset: str = "train",
    shuffle: bool = True,
    random_state: Seed = 0,
    download: bool = False,
    return_X_y: bool = False,
) -> Any:
    """The 25,000 "train" or "test" film reviews of Maas et al.'s Large Movie Review Dataset.

    `root` is aclImdb_v1.tar.gz, the folder aclImdb, or a folder that holds either; `download`
    fetches the archive into it if need be. The result is like that of `load_files`, with strings
    in `data`, and 0 for negative and 1 for positive in `target`. `return_X_y` gives just those two.

    >>> reviews, liked = load_imdb("data", download=True, return_X_y=True)  # doctest: +SKIP
    """
    who = "load_imdb"
    check_argument(who, "subset", subset, one_of("train", "test"))
    reviews = _read_reviews(who, Path(root).expanduser(), subset, download)
    files = [(path, _SENTIMENTS.index(Path(path).parent.name)) for path in sorted(reviews)]
    if len({label for _, label in files}) < len(_SENTIMENTS):
        raise ValueError(f"{who}: {root} must have reviews in both {subset}/neg and {subset}/pos")
    result = _arrange(who, files, shuffle, random_state)
    result.update(
        data=[_decode(who, path, reviews[path], "utf-8") for path in result.filenames.tolist()],
        target_names=list(_SENTIMENTS),
        DESCR="Large Movie Review Dataset v1.0 (Maas et al., 2011)",
    )
    return (result.data, result.target) if return_X_y else result


def _read_reviews(who: str, root: Path, subset: str, download: bool) -> dict[str, bytes]:
    from emery.datasets._archives import read_members
    from emery.datasets._download import fetch

    def is_review(path: PurePosixPath) -> bool:
        in_place = path.parts[-3:-1] in [(subset, sentiment) for sentiment in _SENTIMENTS]
        return in_place and has_extension(path.name, ".txt") and not is_hidden(path.name)

    for folder in (root / "aclImdb" / subset, root / subset):
        if (folder / "pos").is_dir():
            labels = [(name, label) for label, name in enumerate(_SENTIMENTS)]
            files = labelled_files(folder, labels, lambda path: is_review(PurePosixPath(path)))
            return {path: Path(path).read_bytes() for path, _ in files}

    archive = root if root.is_file() or root.name == _IMDB_ARCHIVE else root / _IMDB_ARCHIVE
    if download and archive.name == _IMDB_ARCHIVE:  # A file of another name is never replaced.
        fetch(who, [_IMDB_URL], _IMDB_CHECKSUM, archive)
    if not archive.is_file():
        raise FileNotFoundError(
            f"{who}: {root} has neither aclImdb/{subset} nor {_IMDB_ARCHIVE}; "
            f"pass download=True, or fetch {_IMDB_URL}"
        )
    members = read_members(who, archive, is_review)
    return {f"{archive}/{path}": review for path, review in members.items()}


def _arrange(who: str, files: list[tuple[str, int]], shuffle: bool, seed: Seed) -> Bunch:
    check_argument(who, "shuffle", shuffle, BOOLEAN)
    check_argument(who, "random_state", seed, SEED)
    order = make_random_state(seed).permutation(len(files)) if shuffle else slice(None)
    return Bunch(
        filenames=np.array([path for path, _ in files], str)[order],
        target=np.array([label for _, label in files], np.int64)[order],
    )


def _decode(
    who: str, path: str, content: bytes, encoding: str | None, errors: str = "strict"
) -> str | bytes:
    if encoding is None:
        return content
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding, errors).read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise UnicodeError(f"{who}: {path} is not {encoding} text ({error})") from None
