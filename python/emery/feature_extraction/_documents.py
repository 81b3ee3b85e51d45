"""The half of a vectorizer that turns its arguments into an analyzer of documents."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    NONE,
    Rule,
    check_argument,
    instance_of,
    integer,
    one_of,
)
from emery._sklearn import warn
from emery.base import BaseEstimator
from emery.feature_extraction import _analysis
from emery.feature_extraction._analysis import DEFAULT_PATTERN, Analyzer, Corpus, Step
from emery.feature_extraction._stop_words import ENGLISH_STOP_WORDS

_STRING = instance_of("a string", str)
TERMS = Rule(
    "an iterable of terms",
    lambda value: isinstance(value, Iterable) and not isinstance(value, str | bytes),
)
_STOP_LIST = Rule(  # It is read for each transform, which an iterator would not survive.
    "a list or set", lambda value: TERMS.accepts(value) and isinstance(value, Collection)
)
_NGRAM_RANGE = Rule(
    "a pair (least, most) of integers with 1 <= least <= most",
    lambda value: (
        isinstance(value, tuple | list)
        and len(value) == 2
        and all(map(integer(1).accepts, value))
        and value[0] <= value[1]
    ),
)
_ACCENT_STRIPPERS = {
    "ascii": _analysis.strip_accents_ascii,
    "unicode": _analysis.strip_accents_unicode,
}


class DocumentReader(BaseEstimator):
    """A subclass's constructor sets the attributes, and its users may override the steps."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "input": one_of("content", "filename", "file"),
        "encoding": _STRING,
        "decode_error": one_of("strict", "ignore", "replace"),
        "strip_accents": NONE | one_of(*_ACCENT_STRIPPERS) | CALLABLE,
        "lowercase": BOOLEAN,
        "preprocessor": NONE | CALLABLE,
        "tokenizer": NONE | CALLABLE,
        "stop_words": NONE | one_of("english") | _STOP_LIST,
        "token_pattern": NONE | _STRING,
        "ngram_range": _NGRAM_RANGE,
        "analyzer": one_of("word", "char", "char_wb") | CALLABLE,
        "stemmer": NONE | _STRING,
    }

    input: str
    encoding: str
    decode_error: str
    strip_accents: str | Step | None
    lowercase: bool
    preprocessor: Step | None
    tokenizer: Step | None
    stop_words: Iterable[str] | None
    token_pattern: str | None
    ngram_range: tuple[int, int]
    analyzer: str | Step
    stemmer: str | None

    def decode(self, doc: Any) -> Any:
        """Read a document as `input` says, and turn bytes into text."""
        source = doc
        if self.input == "filename":
            doc = Path(os.fsdecode(doc)).read_bytes()
        elif self.input == "file":
            doc = doc.read()
        if isinstance(doc, bytes):
            try:
                return doc.decode(self.encoding, self.decode_error)
            except UnicodeDecodeError as error:
                name = "a document" if source is doc else source
                error.reason += f" in {name}; set {self._name}'s encoding or decode_error"
                raise
        if isinstance(doc, float) and np.isnan(doc):
            raise ValueError(f"{self._name}: np.nan is an invalid document; fill or drop it")
        return doc

    def build_preprocessor(self) -> Step:
        """The function that prepares a text for splitting."""
        if self.preprocessor is not None:
            return self.preprocessor
        case = _analysis.lower if self.lowercase else _analysis.unchanged
        if not (strip := self.strip_accents):
            return case
        self._check_parameter("strip_accents")
        return partial(
            _analysis.in_turn, case, _ACCENT_STRIPPERS[strip] if isinstance(strip, str) else strip
        )

    def build_tokenizer(self) -> Step:
        """The function that splits a text into tokens."""
        if self.tokenizer is not None:
            return self.tokenizer
        if self.token_pattern is None or (pattern := re.compile(self.token_pattern)).groups > 1:
            raise ValueError(
                f"{self._name}: without a tokenizer, token_pattern must be a pattern with at most "
                f"1 capturing group, but is {self.token_pattern!r}"
            )
        return pattern.findall

    def get_stop_words(self) -> frozenset[str] | None:
        """The tokens that are dropped."""
        if isinstance(self.stop_words, str):
            self._check_parameter("stop_words")
            return ENGLISH_STOP_WORDS
        return None if self.stop_words is None else frozenset(self.stop_words)

    def build_analyzer(self) -> Callable[[Any], Any]:
        """The function that lists the terms of a raw document."""
        if callable(self.analyzer):
            return partial(_analysis.in_turn, self.decode, self.analyzer)
        self._check_parameter("analyzer")
        keeps_strings = (
            self.input == "content"
            and getattr(self.decode, "__func__", None) is DocumentReader.decode
        )
        analyzer = Analyzer(
            self._name,
            self.analyzer,
            self.ngram_range,
            self.decode,
            keeps_strings,
            self.build_preprocessor(),
        )
        if self.analyzer == "word":
            analyzer.tokenize = self.build_tokenizer()
            analyzer.stop_words = self.get_stop_words()
            analyzer.stemmer = self.stemmer
        return analyzer

    def _check_parameter(self, name: str) -> None:
        check_argument(self._name, name, getattr(self, name), self._rules[name])

    def _analyze_all(self, documents: Any, checks_stop_words: bool = False) -> Corpus:
        if isinstance(documents, str | bytes) or hasattr(documents, "columns"):
            raise ValueError(
                f"{self._name}: Iterable over raw text documents expected, such as a list or one "
                f"column of a frame, but got a {type(documents).__name__}"
            )
        analyzer = self.build_analyzer()
        if not isinstance(analyzer, Analyzer):
            return Corpus.of_tokens(map(analyzer, documents))
        if checks_stop_words and (missed := analyzer.missed_stop_words()):
            self._warn(
                "Your stop_words may be inconsistent with the preprocessing, which makes of them "
                f"the tokens {missed}, and those are not stop words"
            )
        return analyzer.analyze_all(documents)

    def _warn_of_unused_parameters(self) -> None:
        given = {
            "preprocessor": self.preprocessor is not None,
            "ngram_range": tuple(self.ngram_range) != (1, 1),
            "stop_words": self.stop_words is not None,
            "token_pattern": self.token_pattern not in (None, DEFAULT_PATTERN),
            "tokenizer": self.tokenizer is not None,
            "stemmer": self.stemmer is not None,
        }
        if self.analyzer == "word":
            unused, cause = ["token_pattern"] if given["tokenizer"] else [], "there is a tokenizer"
        else:
            used = () if callable(self.analyzer) else ("preprocessor", "ngram_range")
            unused, cause = [n for n in given if n not in used], f"analyzer is {self.analyzer!r}"
        for name in unused:
            if given[name]:
                self._warn(f"The parameter {name!r} will not be used, since {cause}")

    def _warn(self, message: str) -> None:
        warn(UserWarning, f"{self._name}: {message}")
