"""A vocabulary is a dict from terms to the columns 0 to n - 1."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import compress, pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Stands for `vocabulary_` in a saved state, since a file's header is too small for a large dict.
PACKED = "_packed_vocabulary"


def are_strings(terms: Iterable[Any]) -> bool:
    """A user's tokenizer may make numbers or tuples."""
    return all(issubclass(kind, str) for kind in set(map(type, terms)))


def alphabetical_ranks(terms: list[Any]) -> NDArray[np.int32]:
    if are_strings(terms):
        order = _core.order_strings(terms)
    else:
        order = np.array(sorted(range(len(terms)), key=terms.__getitem__))
    ranks = np.empty(len(terms), np.int32)
    ranks[order] = np.arange(len(terms))
    return ranks


def of_columns(
    terms: list[Any], columns: NDArray[np.int32], kept: NDArray[np.intp] | None
) -> dict[Any, int]:
    """The vocabulary of terms with these columns, once only the `kept` ones remain."""
    if kept is None:
        return dict(zip(terms, columns.tolist(), strict=True))
    renumbered = np.full(len(terms), -1)
    renumbered[kept] = np.arange(len(kept))
    moved = renumbered[columns]
    stays = moved >= 0
    return dict(zip(compress(terms, stays.tolist()), moved[stays].tolist(), strict=True))


def from_argument(who: str, given: Any) -> dict[Any, int]:
    """From a mapping, or from terms in the order of their columns. A set is sorted."""
    if isinstance(given, Mapping):
        vocabulary = dict(given)
    else:
        vocabulary = {}
        for column, term in enumerate(
            sorted(given) if isinstance(given, set | frozenset) else given
        ):
            if vocabulary.setdefault(term, column) != column:
                raise ValueError(f"{who}: Duplicate term in vocabulary: {term!r}")
    check_columns(who, vocabulary)
    return vocabulary


def check_columns(who: str, vocabulary: dict[Any, Any]) -> None:
    if not vocabulary:
        raise ValueError(f"{who}: needs at least one term, but got an empty vocabulary")
    columns = set(range(len(vocabulary)))
    columns.difference_update(c for c in vocabulary.values() if isinstance(c, (int, Integral)))
    if columns:
        raise ValueError(
            f"{who}: a vocabulary of {len(vocabulary)} terms needs each index from 0 to "
            f"{len(vocabulary) - 1} once, but lacks {min(columns)}"
        )


def pack(attributes: dict[str, Any]) -> dict[str, Any]:
    """A copy, in which a vocabulary of strings is their joined text, lengths and columns."""
    state = dict(attributes)
    if (vocabulary := state.get("vocabulary_")) and are_strings(vocabulary):
        del state["vocabulary_"]
        state[PACKED] = (
            "".join(vocabulary).encode(errors="surrogatepass"),
            np.fromiter(map(len, vocabulary), np.int32),
            np.fromiter(vocabulary.values(), np.int32),
        )
    return state


def unpack(who: str, attributes: dict[str, Any]) -> None:
    """Undo `pack`, in place."""
    if PACKED not in attributes:
        return
    try:
        data, lengths, columns = attributes.pop(PACKED)
        text, bounds = data.decode(errors="surrogatepass"), [0, *lengths.cumsum().tolist()]
        if bounds[-1] != len(text) or lengths.min() < 0:
            raise ValueError("the terms' lengths do not fit their text")
        terms = (text[start:end] for start, end in pairwise(bounds))
        attributes["vocabulary_"] = dict(zip(terms, columns.tolist(), strict=True))
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{who}: the saved vocabulary is damaged: {error}") from None
