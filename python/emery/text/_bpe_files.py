"""GPT-2's vocab.json and merges.txt."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from emery._files import replacing
from emery.text._bpe_table import TableError

VOCAB, MERGES = "vocab.json", "merges.txt"
_HEADER = re.compile("#version:", re.IGNORECASE)
# The format does not mark special tokens. They usually look like this; any others are listed at
# the end of the header, which other readers skip.
_BRACKETED = re.compile(r"<.+>|\[.+\]", re.DOTALL)
_LISTED = " special_tokens: "


class Files:
    """What a pair of files holds, and where in them."""

    def __init__(self, vocab_path: Path, merges_path: Path) -> None:
        self._vocab_path, self._merges_path = vocab_path, merges_path
        self._vocab_text = _read_text(vocab_path)
        self.vocab: dict[str, int] = _parse_json(self._vocab_text, vocab_path, dict)
        lines = enumerate(map(str.strip, _read_text(merges_path).split("\n")), 1)
        filled = {number: line for number, line in lines if line}
        first = min(filled, default=0)
        header = filled.pop(first) if _HEADER.match(filled.get(first, "")) else ""
        self._merge_lines = list(filled)
        self.merges: list[Any] = [tuple(line.split()) for line in filled.values()]
        listed = _parse_json(header.partition(_LISTED)[2] or "[]", merges_path, list)
        self._listed = {token for token in listed if isinstance(token, str)}

    def find_special_tokens(self) -> list[str]:
        made = set(map("".join, self.merges))
        return [
            token
            for token in self.vocab
            if token not in made and (_BRACKETED.fullmatch(token) or token in self._listed)
        ]

    def locate(self, error: TableError) -> ValueError:
        if isinstance(error.culprit, int):
            return _fault(self._merges_path, self._merge_lines[error.culprit], error.problem)
        for escaped in (False, True):
            key = re.escape(json.dumps(error.culprit, ensure_ascii=escaped))
            if entry := re.search(rf"(?<!\\){key}\s*:", self._vocab_text):
                line = self._vocab_text.count("\n", 0, entry.start()) + 1
                return _fault(self._vocab_path, line, error.problem)
        return _fault(self._vocab_path, None, error.problem)


def write_files(
    folder: Path,
    vocab: Mapping[str, int],
    merges: Iterable[tuple[str, str]],
    special_tokens: Iterable[str],
) -> None:
    unusual = [token for token in special_tokens if not _BRACKETED.fullmatch(token)]
    header = "#version: 0.2" + (_LISTED + json.dumps(unusual) if unusual else "")
    os.makedirs(folder, exist_ok=True)
    with replacing(folder / VOCAB) as vocab_file, replacing(folder / MERGES) as merges_file:
        vocab_file.write(json.dumps(vocab, indent=0).encode())
        vocab_file.flush()  # A full disk must show before either file is replaced.
        merges_file.write("\n".join([header, *map(" ".join, merges), ""]).encode())


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _fault(path, line, f"the file must be UTF-8 ({error.reason})") from None


def _parse_json(text: str, path: Path, kind: type) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _fault(path, getattr(error, "lineno", None), f"invalid JSON ({error})") from None
    if not isinstance(value, kind):
        raise _fault(path, 1, f"the JSON must be a {kind.__name__}, but is {value!r:.40}")
    return value


def _fault(path: Path, line: int | None, problem: str) -> ValueError:
    place = f"{path}, line {line}" if line else path
    return ValueError(f"BPETokenizer.load: {place}: {problem:.300}")
