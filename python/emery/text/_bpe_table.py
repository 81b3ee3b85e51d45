"""The tokens and merges of a byte-level tokenizer, spelled as in GPT-2's files, and their rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral

# Each byte is spelled as one visible character: itself if it is one, or else the next from U+0100.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = sorted(set(range(256)).difference(_VISIBLE))
_SPELLINGS = {byte: chr(byte) for byte in _VISIBLE}
_SPELLINGS |= {byte: chr(0x100 + number) for number, byte in enumerate(_INVISIBLE)}
_BYTES = {ord(character): byte for byte, character in _SPELLINGS.items()}

BYTE_TOKENS = tuple(_SPELLINGS[byte] for byte in range(256))


class TableError(ValueError):
    """A fault in the merge at an index, in a token's entry, or in the vocabulary as a whole."""

    def __init__(self, problem: str, culprit: int | str | None = None) -> None:
        super().__init__(f"BPETokenizer: {problem}")
        self.problem = problem
        self.culprit = culprit


def token_bytes(token: str) -> bytes:
    return token.translate(_BYTES).encode("latin-1")


def order_tokens(vocab: Mapping[str, int]) -> list[str]:
    """The tokens by id."""
    tokens = [""] * len(vocab)
    for token, number in vocab.items():
        if not isinstance(token, str) or not token:
            raise TableError(f"a token must be a string that is not empty, but is {token!r}", token)
        is_integer = isinstance(number, (int, Integral)) and not isinstance(number, bool)
        if not is_integer or not 0 <= number < len(tokens):
            raise TableError(
                f"the ids of {len(tokens)} tokens must be integers from 0 to {len(tokens) - 1}, "
                f"but {token!r} has {number!r:.40}",
                token,
            )
        if tokens[number]:
            raise TableError(f"{tokens[number]!r} and {token!r} share the id {number}", token)
        tokens[number] = token
    return tokens


def number_merges(
    ids: Mapping[str, int], merges: Iterable[tuple[str, str]], specials: Iterable[str]
) -> list[tuple[int, int, int]]:
    """Each merge's left, right and joined ids. Every token must be a byte, joined or special."""
    for byte, token in enumerate(BYTE_TOKENS):
        if token not in ids:
            raise TableError(f"every byte needs a token, but {byte:#04x} ({token!r}) has none")
    reserved, made = set(specials), set(BYTE_TOKENS)
    joined: dict[tuple[int, int], int] = {}
    for index, merge in enumerate(merges):
        if len(merge) != 2 or isinstance(merge, str):
            raise TableError(f"a merge must be two tokens, but is {merge!r:.80}", index)
        left, right = merge
        for token in (left, right, left + right):
            if token not in ids or token in reserved:
                reason = "a special token" if token in reserved else "not in the vocabulary"
                raise TableError(f"the merge {merge!r} needs {token!r}, which is {reason}", index)
        if (pair := (ids[left], ids[right])) in joined:
            raise TableError(f"the merge {merge!r} is repeated", index)
        joined[pair] = ids[left + right]
        made.add(left + right)
    for token in ids:
        if token not in made and token not in reserved:
            raise TableError(
                f"no merge makes {token!r}; either merges.txt is incomplete, or the token "
                "belongs in special_tokens",
                token,
            )
    return [(*pair, token) for pair, token in joined.items()]
