"""Byte-pair encoding over UTF-8, as in GPT-2."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

import emery
from emery import Tensor, _core
from emery._parameters import check_argument, instance_of, integer
from emery.text._bpe_files import MERGES, VOCAB, Files, write_files
from emery.text._bpe_table import (
    BYTE_TOKENS,
    TableError,
    number_merges,
    order_tokens,
    token_bytes,
)
from emery.text._ids import Ids, as_ids, distinct_strings, refuse_string

_SURROGATE = re.compile(b"(\xed[\xa0-\xbf][\x80-\xbf])")
_BATCH_CHARACTERS = 1 << 24  # Training holds about this much of the text at a time.


class BPETokenizer:
    """Cuts any string into subword tokens, from which it can be restored exactly.

    Make one with `train` or `load`. The constructor takes what GPT-2's files hold: `vocab` maps
    tokens to the ids from 0 up, and `merges` lists pairs of tokens, the first to be joined first.
    Tokens spell each byte as one visible character, such as "Ġ" for a space. `special_tokens`
    stand for their own text, and those that `vocab` lacks get the next ids.

    A tokenizer never changes, and threads may share it.

    >>> tokenizer = emery.text.BPETokenizer.train(["low lower lowest"], 260, special_tokens=["<s>"])
    >>> ids = tokenizer.encode("<s>slow lows")
    >>> [tokenizer.tokens[i] for i in ids]
    ['<s>', 's', 'low', 'Ġlow', 's']
    >>> tokenizer.decode(ids)
    '<s>slow lows'
    """

    def __init__(
        self,
        vocab: Mapping[str, int],
        merges: Iterable[tuple[str, str]],
        special_tokens: Iterable[str] = (),
    ) -> None:
        check_argument("BPETokenizer", "vocab", vocab, instance_of("a dict (see `load`)", Mapping))
        specials = _check_special_tokens("BPETokenizer", special_tokens)
        self.tokens = tuple(dict.fromkeys([*order_tokens(vocab), *specials]))
        self._ids = {token: number for number, token in enumerate(self.tokens)}
        self.special_tokens = {token: self._ids[token] for token in specials}
        self._merges = np.array(number_merges(self._ids, merges, specials), np.int32).reshape(-1, 3)
        self._bytes = [
            _to_utf8(token) if token in self.special_tokens else token_bytes(token)
            for token in self.tokens
        ]
        self._encoder = _core.BytePairEncoder(
            self._bytes,
            np.array([self._ids[token] for token in BYTE_TOKENS], np.int32),
            self._merges,
            np.array(list(self.special_tokens.values()), np.int32),
        )

    @classmethod
    def train(
        cls,
        texts: Iterable[str],
        vocab_size: int,
        *,
        min_count: int = 1,
        special_tokens: Iterable[str] = (),
    ) -> Self:
        """Join the commonest pair of neighbouring tokens until there are `vocab_size` tokens.

        The 256 bytes come first and the special tokens last. Of equally common pairs, the one with
        the lowest left id wins, then the lowest right id. Training ends early when no pair occurs
        `min_count` times. `texts` is read once, and may be larger than memory.
        """
        who = "BPETokenizer.train"
        refuse_string(who, "texts", texts)
        specials = _check_special_tokens(who, special_tokens)
        tokens = sorted(BYTE_TOKENS)
        fixed = len(tokens) + len(specials)
        check_argument(who, "vocab_size", vocab_size, integer(fixed, 2**31 - 1))
        check_argument(who, "min_count", min_count, integer(1))
        pairs = _core.learn_byte_pairs(
            _batches(who, texts),
            list(map(_to_utf8, specials)),
            np.array(list(map(tokens.index, BYTE_TOKENS)), np.int32),
            vocab_size - fixed,
            min_count,
        )
        merges = []
        for left, right in pairs.tolist():
            merges.append((tokens[left], tokens[right]))
            tokens.append(tokens[left] + tokens[right])
        return cls({token: number for number, token in enumerate(tokens)}, merges, specials)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        merges: str | os.PathLike[str] | None = None,
        *,
        special_tokens: Iterable[str] = (),
    ) -> Self:
        """Read vocab.json and merges.txt from a folder, or from the two paths given.

        Tokens in angle or square brackets that no merge makes, such as "<|endoftext|>", are
        special, and `special_tokens` names any others.
        """
        who = "BPETokenizer.load"
        named = _check_special_tokens(who, special_tokens)
        if merges is None:
            if os.path.isfile(path):
                raise ValueError(f"{who}: {path} is one file; give its folder, or {MERGES} too")
            path, merges = Path(path, VOCAB), Path(path, MERGES)
        files = Files(Path(path), Path(merges))
        specials = dict.fromkeys([*files.find_special_tokens(), *named])
        try:
            return cls(files.vocab, files.merges, specials)
        except TableError as error:
            raise files.locate(error) from None

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write vocab.json and merges.txt into a folder, which is made if need be."""
        write_files(Path(folder), self._ids, self.merges, self.special_tokens)

    @property
    def vocab(self) -> dict[str, int]:
        """A copy of the mapping from tokens to ids. `tokens` is its inverse."""
        return dict(self._ids)

    @property
    def merges(self) -> list[tuple[str, str]]:
        return [(self.tokens[left], self.tokens[right]) for left, right, _ in self._merges.tolist()]

    def encode(self, text: str, *, match_special_tokens: bool = True) -> list[int]:
        """The ids of a string. If special tokens are not matched, they are ordinary text."""
        ids: list[int] = self._encoder.encode_lists((text,), match_special_tokens)[0]
        return ids

    def encode_batch(
        self, texts: Iterable[str], *, match_special_tokens: bool = True
    ) -> list[list[int]]:
        """The ids of each string."""
        refuse_string("BPETokenizer.encode_batch", "texts", texts)
        rows: list[list[int]] = self._encoder.encode_lists(texts, match_special_tokens)
        return rows

    def encode_flat(
        self, texts: Iterable[str], *, match_special_tokens: bool = True
    ) -> tuple[Tensor, Tensor]:
        """The ids of all the strings end to end, and how many each has, as int64 tensors."""
        refuse_string("BPETokenizer.encode_flat", "texts", texts)
        ids, lengths = self._encoder.encode_flat(texts, match_special_tokens)
        return emery.from_numpy(ids), emery.from_numpy(lengths)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """The text of one sequence of ids. Bytes that form no character become U+FFFD."""
        data: Any = _core.join_tokens(self._bytes, ids) if type(ids) is list else None
        if data is None or skip_special_tokens:
            numbers = as_ids("BPETokenizer.decode", ids, len(self))
            if skip_special_tokens:
                specials = set(self.special_tokens.values())
                numbers = [number for number in numbers if number not in specials]
            data = _core.join_tokens(self._bytes, numbers)
        return _from_utf8(data)

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"BPETokenizer({len(self)} tokens)"

    def __getstate__(self) -> dict[str, Any]:
        specials = list(self.special_tokens)
        return {"vocab": self.vocab, "merges": self.merges, "special_tokens": specials}

    def __setstate__(self, state: dict[str, Any]) -> None:
        BPETokenizer.__init__(self, **state)


def _check_special_tokens(who: str, tokens: Iterable[str]) -> tuple[str, ...]:
    specials = distinct_strings(who, "special_tokens", tokens)
    for token in specials:
        if not token or token in BYTE_TOKENS:
            raise ValueError(f"{who}: a special token cannot be empty or spell a byte: {token!r}")
    return specials


def _batches(who: str, texts: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"{who}: a text must be a string, but is {text!r:.40}")
        batch.append(text)
        size += len(text) + 64  # About what the object itself takes.
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _to_utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _from_utf8(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return "".join(
            part.decode(errors="surrogatepass" if index % 2 else "replace")
            for index, part in enumerate(_SURROGATE.split(data))
        )
