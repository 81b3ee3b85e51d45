"""Documents as sparse rows of counts, or of TF-IDF weights."""

from emery.feature_extraction._analysis import (
    strip_accents_ascii,
    strip_accents_unicode,
    strip_tags,
)
from emery.feature_extraction._counts import CountVectorizer
from emery.feature_extraction._stop_words import ENGLISH_STOP_WORDS
from emery.feature_extraction._tfidf import TfidfTransformer, TfidfVectorizer

__all__ = [
    "ENGLISH_STOP_WORDS",
    "CountVectorizer",
    "TfidfTransformer",
    "TfidfVectorizer",
    "strip_accents_ascii",
    "strip_accents_unicode",
    "strip_tags",
]
