"""From strings to token ids and word vectors."""

from emery._lazy import lazy_attributes

__all__ = ["BPETokenizer", "BagOfEmbeddings", "Vocabulary", "Word2Vec", "WordVectors"]

__getattr__, __dir__ = lazy_attributes(
    __name__,
    BPETokenizer="emery.text._bpe",
    BagOfEmbeddings="emery.text._bag_of_embeddings",
    Vocabulary="emery.text._vocabulary",
    Word2Vec="emery.text._word2vec",
    WordVectors="emery.text._word_vectors",
    corpus_bleu="emery.text._bleu",
)
