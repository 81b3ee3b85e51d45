"""The text files of word2vec and GloVe: a word and its numbers on each line."""

from __future__ import annotations

import contextlib
import gzip
import os
import re
import warnings
import zlib
from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, TextIO, TypeAlias

import numpy as np

from emery import _core
from emery._files import replacing

if TYPE_CHECKING:
    from numpy.typing import NDArray

Path: TypeAlias = "str | os.PathLike[str]"

_BLOCK_VALUES = 1 << 17  # A block's text, about a megabyte, is parsed while it is in the cache.
_BLANKS = " \t\r\n"  # Any other space may be part of a word.
_HEADER = re.compile(r"([0-9]{1,18})[ \t]+([0-9]{1,18})")
_FIELD = re.compile(r"[^ \t]+")


def read_vectors(
    path: Path, encoding: str, errors: str, limit: int | None, no_header: bool
) -> tuple[list[str], NDArray[np.float32]]:
    who = f"WordVectors: {os.fspath(path)}"
    opener = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding=encoding, errors=errors) as file:
            words, vectors = _read(who, file, limit, no_header)
    except UnicodeError as error:
        raise ValueError(
            f"{who} is not {encoding} text ({error}); pass its encoding, or unicode_errors="
            "'replace' if only a few words are broken. word2vec's binary format is not supported"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{who} is not a whole gzip file: {error}") from None
    if len(set(words)) == len(words):
        return words, vectors
    firsts: dict[str, int] = {}
    repeats = [word for row, word in enumerate(words) if firsts.setdefault(word, row) != row]
    warnings.warn(
        f"{who} repeats words ({len(repeats)} in all, such as {repeats[0]!r}); the first is kept",
        stacklevel=3,
    )
    return list(firsts), vectors[list(firsts.values())]


def _read(
    who: str, file: TextIO, limit: int | None, no_header: bool
) -> tuple[list[str], NDArray[np.float32]]:
    unmarked = chain([file.readline().removeprefix("\ufeff")], file)
    stripped = ((number, line.strip(_BLANKS)) for number, line in enumerate(unmarked, 1))
    lines = (numbered for numbered in stripped if numbered[1])
    first = next(lines, (0, ""))
    if not no_header and (header := _HEADER.fullmatch(first[1])):
        promised, size = int(header[1]), max(1, int(header[2]))
        rest = islice(lines, limit)
    else:
        promised, size = None, max(1, sum(map(_is_number, _FIELD.findall(first[1])[1:])))
        rest = islice(chain([first] if first[1] else [], lines), limit)

    words: list[str] = []
    values = bytearray()  # Grows in place, where joining blocks would need twice the memory.
    while block := list(islice(rest, 1 + _BLOCK_VALUES // size)):
        parsed, vectors = _core.parse_vector_lines([line for _, line in block], size)
        if len(parsed) < len(block):
            number, line = block[len(parsed)]
            raise ValueError(f"{who}, line {number}: {_describe_fault(line, size)}")
        words += parsed
        values += vectors.data
    if promised is not None and len(words) != promised and len(words) != limit:
        raise ValueError(f"{who} has a header that promises {promised} words, but has {len(words)}")
    if not words:
        raise ValueError(f"{who} holds no vectors")
    return words, np.frombuffer(values, np.float32).reshape(-1, size)


def _describe_fault(line: str, size: int) -> str:
    word, *fields = _FIELD.findall(line)
    wrong = next((field for field in fields if not _is_number(field)), None)
    found = len(fields) if wrong is None else repr(wrong[:40])
    return f"needs a word and {size} finite numbers, but {word[:40]!r} has {found}"


def _is_number(field: str) -> bool:
    return bool(_core.parse_vector_lines([f"word {field}"], 1)[0])


def write_vectors(
    path: Path, words: Sequence[str], vectors: NDArray[np.float32], write_header: bool
) -> None:
    for word in words:
        if not _reads_back(word):
            raise ValueError(
                f"WordVectors: the word {word!r} would not read back from a text file; "
                "emery.save keeps any word"
            )
    height = 1 + _BLOCK_VALUES // vectors.shape[1]
    with (
        replacing(path) as raw,
        # Digits barely repay the higher levels, which take several times as long.
        gzip.GzipFile("", "wb", 1, raw, 0)
        if _is_gzipped(path)
        else contextlib.nullcontext(raw) as file,
    ):
        if write_header:
            file.write(b"%d %d\n" % vectors.shape)
        for start in range(0, len(words), height):
            block = slice(start, start + height)
            rows = zip(words[block], _core.format_vectors(vectors[block]), strict=True)
            file.write("".join(f"{word}{numbers}\n" for word, numbers in rows).encode())


def _reads_back(word: str) -> bool:
    if word.isalnum():
        return True
    if re.search("[\r\n\ud800-\udfff]", word):
        return False
    return bool(_core.parse_vector_lines([f"{word} 0"], 1)[0] == [word])


def _is_gzipped(path: Path) -> bool:
    return os.fspath(path).lower().endswith(".gz")
