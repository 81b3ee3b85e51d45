"""From strings to token ids and word vectors."""

from emery._lazy import lazy_attributes

__getattr__, __dir__ = lazy_attributes(
    __name__,
    BPETokenizer="emery.text._bpe",
    Vocabulary="emery.text._vocabulary",
)
