"""Numbers for words, or for any other tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Self

import numpy as np

import emery
from emery import Tensor
from emery._parameters import NONE, check_argument, integer
from emery.text._ids import Ids, as_ids, distinct_strings, refuse_string


class Vocabulary:
    """A fixed numbering of tokens: the special ones, then `tokens` in their order.

    The special tokens are `padding`, `unknown`, `start`, `end` and `specials`, numbered from 0 in
    that order; those that are None are left out. `encode` puts `start` and `end` around every
    sequence. Without `unknown`, a token that is not in the vocabulary is a KeyError.

    >>> vocabulary = emery.text.Vocabulary.build([["to", "be"], ["not", "to"]], end="</s>")
    >>> vocabulary.tokens
    ('<pad>', '<unk>', '</s>', 'to', 'be', 'not')
    >>> ids, lengths = vocabulary.encode_batch([["to", "see"], ["be"]])
    >>> ids.tolist(), lengths.tolist()
    ([[3, 1, 2], [4, 2, 0]], [3, 2])
    >>> vocabulary.decode(ids[0])
    ['to', '<unk>']
    """

    def __init__(
        self,
        tokens: Iterable[str],
        *,
        padding: str | None = "<pad>",
        unknown: str | None = "<unk>",
        start: str | None = None,
        end: str | None = None,
        specials: Iterable[str] = (),
    ) -> None:
        self._roles = {"padding": padding, "unknown": unknown, "start": start, "end": end}
        self._specials = distinct_strings("Vocabulary", "specials", specials)
        reserved = [token for token in self._roles.values() if token is not None]
        reserved = [*distinct_strings("Vocabulary", "special tokens", reserved), *self._specials]
        ordinary = distinct_strings("Vocabulary", "tokens", tokens)
        self.tokens = tuple(dict.fromkeys(chain(reserved, ordinary)))
        self._ids = {token: number for number, token in enumerate(self.tokens)}
        self.padding_id, self.unknown_id, self.start_id, self.end_id = (
            None if token is None else self._ids[token] for token in self._roles.values()
        )

    @classmethod
    def build(
        cls,
        documents: Iterable[Iterable[str]],
        *,
        min_count: int = 1,
        max_size: int | None = None,
        **special_tokens: Any,
    ) -> Self:
        """The tokens that occur at least `min_count` times, commonest first, then alphabetically.

        `documents` is read once. `max_size` includes the special tokens, which are given as to
        the constructor.
        """
        who = "Vocabulary.build"
        reserved = cls((), **special_tokens)
        check_argument(who, "min_count", min_count, integer(1))
        check_argument(who, "max_size", max_size, NONE | integer(len(reserved)))
        counts: Counter[str] = Counter()
        for document in documents:
            refuse_string(who, "each document", document)
            counts.update(iter(document))
        seen = distinct_strings(who, "tokens", counts)
        tokens = sorted(t for t in seen if counts[t] >= min_count and t not in reserved)
        tokens.sort(key=counts.__getitem__, reverse=True)
        room = None if max_size is None else max_size - len(reserved)
        return cls(tokens[:room], **reserved._roles, specials=reserved._specials)

    def encode(self, tokens: Iterable[str], *, max_length: int | None = None) -> list[int]:
        """The ids of one sequence. `max_length` cuts off its last tokens, but keeps `end`."""
        return self._encode(tokens, self._room("Vocabulary.encode", max_length))

    def encode_batch(
        self,
        documents: Iterable[Iterable[str]],
        *,
        max_length: int | None = None,
        batch_first: bool = True,
    ) -> tuple[Tensor, Tensor]:
        """Int64 ids (N, L), padded on the right to the longest sequence, and the lengths (N,)."""
        who = "Vocabulary.encode_batch"
        room = self._room(who, max_length)
        rows = [self._encode(document, room) for document in documents]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        is_token = np.arange(lengths.max(initial=0)) < lengths[:, None]
        if self.padding_id is None and not is_token.all():
            raise ValueError(
                f"{who}: lengths from {lengths.min()} to {lengths.max()} need a padding token, "
                "but the vocabulary has none"
            )
        ids = np.full(is_token.shape, self.padding_id or 0, np.int64)
        ids[is_token] = np.fromiter(chain.from_iterable(rows), np.int64, lengths.sum())
        return emery.from_numpy(ids if batch_first else ids.T.copy()), emery.from_numpy(lengths)

    def decode(self, ids: Ids, *, strip: bool = True) -> list[str]:
        """The tokens of one sequence. `strip` drops padding, `start`, and all from `end` on."""
        tokens = self.tokens
        numbers = as_ids("Vocabulary.decode", ids, len(tokens))
        if strip and self.end_id in numbers:
            numbers = numbers[: numbers.index(self.end_id)]
        dropped = (self.padding_id, self.start_id) if strip else ()
        return [tokens[number] for number in numbers if number not in dropped]

    def _room(self, who: str, max_length: int | None) -> int | None:
        """How many tokens fit between `start` and `end`."""
        if max_length is None:
            return None
        markers = (self.start_id is not None) + (self.end_id is not None)
        check_argument(who, "max_length", max_length, integer(markers))
        return max_length - markers

    def _encode(self, tokens: Iterable[str], room: int | None) -> list[int]:
        refuse_string("Vocabulary", "a sequence of tokens", tokens)
        known = self._ids.get  # Quicker than `self[token]`, which settles all other cases.
        ids = [known(token) or self[token] for token in tokens]
        if room is not None:
            del ids[room:]
        if self.start_id is not None:
            ids.insert(0, self.start_id)
        if self.end_id is not None:
            ids.append(self.end_id)
        return ids

    def __getitem__(self, token: str) -> int:
        if not isinstance(token, str):
            raise TypeError(f"Vocabulary: a token is a string, not {token!r}; use .tokens[id]")
        if (number := self._ids.get(token, self.unknown_id)) is None:
            raise KeyError(f"Vocabulary: {token!r} is not a token, and `unknown` is None")
        return number

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self)} tokens)"

    def __getstate__(self) -> dict[str, Any]:
        return {"tokens": self.tokens, **self._roles, "specials": self._specials}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Vocabulary.__init__(self, **state)
