"""From documents to terms. Built-in steps run natively, and a user's own run in Python."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery import _core
from emery._lazy import import_optional

if TYPE_CHECKING:
    from numpy.typing import NDArray

Step = Callable[[Any], Any]

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
# The token patterns that run natively, with their unit and the length of the shortest token.
_NATIVE_PATTERNS = {
    re.compile(flag + pattern): (unit, shortest)
    for flag in ("", "(?u)")
    for unit, shortest, patterns in (
        ("word", 1, (r"\w+", r"\b\w+\b")),
        ("word", 2, (r"\w\w+", r"\b\w\w+\b")),
        ("word_or_sign", 1, (r"\w+|[^\w\s]", r"\w+|[^\s\w]", r"\w+|\S")),
        ("unspaced", 1, (r"\S+", r"[^\s]+")),
    )
    for pattern in patterns
}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def strip_accents_unicode(s: str) -> str:
    """Decompose characters (NFKD) and drop the combining marks.

    >>> strip_accents_unicode("Ångström, œuvre")
    'Angstrom, œuvre'
    """
    if s.isascii():
        return s
    s = unicodedata.normalize("NFKD", s)
    for mark in filter(unicodedata.combining, set(_NOT_ASCII.findall(s))):
        s = s.replace(mark, "")
    return s


def strip_accents_ascii(s: str) -> str:
    """Decompose characters (NFKD) and drop all that is not ASCII.

    >>> strip_accents_ascii("Ångström, œuvre")
    'Angstrom, uvre'
    """
    return unicodedata.normalize("NFKD", s).encode("ascii", "ignore").decode()


def strip_tags(s: str) -> str:
    """Put a blank in place of each HTML or XML tag.

    >>> strip_tags("one<br/>two")
    'one two'
    """
    return re.sub("<[^>]+>", " ", s)


def unchanged(document: Any) -> Any:
    return document


def lower(document: Any) -> Any:
    if not hasattr(document, "lower"):
        raise TypeError(
            f"lowercase: a document must be a string, but one is {document!r:.60}; "
            "for documents that only your tokenizer can read, set lowercase=False"
        )
    return document.lower()


def in_turn(first: Step, second: Step, document: Any) -> Any:
    return second(first(document))


def make_stemmer(who: str, language: str) -> Any:
    """A stemmer has state, so threads may not share one. It needs no cache: no word comes twice."""
    library = import_optional("Stemmer", f"{who}'s stemmer", distribution="PyStemmer")
    try:
        return library.Stemmer(language, 0)
    except (KeyError, UnicodeError):
        raise ValueError(
            f"{who}: stemmer must be one of {library.algorithms()}, but is {language!r}"
        ) from None


class Corpus(NamedTuple):
    """Distinct terms in order of appearance, and documents as sequences of their numbers.

    Document i is `ids[starts[i] : starts[i + 1]]`, in which -1 is a word that was dropped.
    """

    terms: list[Any]
    ids: NDArray[np.int32]
    starts: NDArray[np.int64]

    @classmethod
    def of_tokens(cls, documents: Iterable[Iterable[Any]]) -> Corpus:
        return cls(*_core.number_tokens(documents))


@dataclass
class Analyzer:
    """Called with a document it lists the terms, and `analyze_all` does a whole corpus at once."""

    who: str
    unit: str
    ngram_range: tuple[int, int]
    decode: Step
    keeps_strings: bool  # Whether `decode` is known to return a string as it is.
    preprocess: Step
    tokenize: Step | None = None
    stop_words: Collection[Any] | None = None
    stemmer: str | None = None

    def __call__(self, document: Any) -> list[Any]:
        if self.tokenize is not None and self.ngram_range[1] == 1 and not self.stemmer:
            # Numbering the words of one document would cost more than finding them.
            words, stop_words = (
                self.tokenize(self.preprocess(self.decode(document))),
                self.stop_words or (),
            )
            return [word for word in words if word not in stop_words]
        terms, ids, _ = self.analyze_all([document])
        return [terms[number] for number in ids.tolist() if number >= 0]

    def analyze_all(self, documents: Iterable[Any]) -> Corpus:
        if self.tokenize is None:
            return self._split(documents, self.unit, *self.ngram_range)
        if native := _native_splitting(self.tokenize):
            unit, shortest = native
            words = self._split(documents, unit, shortest, shortest)
        else:
            texts = map(self.preprocess, map(self.decode, documents))
            words = Corpus.of_tokens(map(self.tokenize, texts))
        if self.stop_words or self.stemmer:
            words = self._stop_and_stem(words)
        if self.ngram_range[1] == 1:
            return words
        return Corpus(*_core.word_ngrams(*words, *self.ngram_range))

    def missed_stop_words(self) -> list[Any]:
        """What the stop words would become in a document, if that is not itself a stop word."""
        if not self.stop_words or self.tokenize is None:
            return []
        try:
            texts = map(self.preprocess, self.stop_words)
            return sorted({t for text in texts for t in self.tokenize(text)} - {*self.stop_words})
        except Exception:  # A user's steps may take only whole documents, such as records.
            return []

    def _split(self, documents: Iterable[Any], unit: str, least: int, most: int) -> Corpus:
        is_plain = (
            self.keeps_strings
            and isinstance(documents, Collection)  # An iterator's files may close as it moves on.
            and set(map(type, documents := tuple(documents))) == {str}
        )
        texts = documents if is_plain else map(self.decode, documents)
        if self.preprocess not in (lower, unchanged):
            texts, is_plain = map(self.preprocess, texts), False
        if not is_plain:
            texts = map(self._check_text, texts)
        lowercase = self.preprocess is lower
        return Corpus(*_core.split_texts(tuple(texts), unit, lowercase, least, most))

    def _check_text(self, text: Any) -> str:
        if not isinstance(text, str):
            raise TypeError(
                f"{self.who}: a document must be a string or bytes, but one is {text!r:.60}"
            )
        return text

    def _stop_and_stem(self, words: Corpus) -> Corpus:
        stop_words = self.stop_words or ()
        kept = [number for number, word in enumerate(words.terms) if word not in stop_words]
        forms = [words.terms[number] for number in kept]
        if self.stemmer:
            forms = make_stemmer(self.who, self.stemmer).stemWords(forms)
        distinct = Corpus.of_tokens([forms])
        numbers = np.full(len(words.terms), -1, np.int32)
        numbers[kept] = distinct.ids
        return Corpus(distinct.terms, numbers[words.ids], words.starts)


def _native_splitting(tokenize: Step) -> tuple[str, int] | None:
    pattern = getattr(tokenize, "__self__", None)
    if isinstance(pattern, re.Pattern) and tokenize == pattern.findall:
        return _NATIVE_PATTERNS.get(pattern)
    return None
