from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from emery import Tensor, nn
from emery._parameters import BOOLEAN, SIZE, Rule, check_argument, integer, one_of
from emery.models._padding import check_ids, trim_padding
from emery.models._ready import SHARE, ReadyModel
from emery.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

if TYPE_CHECKING:
    from emery.text._vocabulary import Vocabulary
    from emery.text._word_vectors import WordVectors

# A rare word is updated only a few times, so its vector must not begin as loud noise.
_EMBEDDING_STD = 0.1


class SequenceClassifier(ReadyModel):
    """Embeddings, an LSTM or GRU, and a linear head: token ids (N, L) to (N, out_features).

    The head reads each recurrent feature's maximum over time, or zeros for an empty sequence.
    Padding is skipped wherever it stands, so it changes no result and takes no recurrent step.

    Args:
        vocab_size: The number of distinct ids, including `padding_id`.
        out_features: The number of outputs, such as one logit for each class.
        embedding_dim: The width of a token's vector.
        hidden_size: The width of the state, in each direction.
        cell: "lstm" or "gru".
        num_layers: The number of recurrent layers.
        bidirectional: Whether the sequence is also read backwards.
        dropout: The share of each layer's inputs that is dropped in training.
        padding_id: The id that fills a row. The default is `text.Vocabulary`'s.

    >>> model = SequenceClassifier(vocab_size=9, out_features=2)
    >>> model(emery.tensor([[4, 8, 1], [5, 0, 0], [0, 0, 0]])).shape
    emery.Size([3, 2])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "vocab_size": SIZE,
        "out_features": SIZE,
        "embedding_dim": SIZE,
        "hidden_size": SIZE,
        "cell": one_of("lstm", "gru"),
        "num_layers": SIZE,
        "bidirectional": BOOLEAN,
        "dropout": SHARE,
        "padding_id": integer(0),
    }
    vocab_size: int
    padding_id: int

    def __init__(
        self,
        vocab_size: int,
        out_features: int,
        embedding_dim: int = 64,
        hidden_size: int = 64,
        cell: Literal["lstm", "gru"] = "lstm",
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.5,
        padding_id: int = 0,
    ) -> None:
        super().__init__()
        self._configure(
            vocab_size=vocab_size,
            out_features=out_features,
            embedding_dim=embedding_dim,
            hidden_size=hidden_size,
            cell=cell,
            num_layers=num_layers,
            bidirectional=bidirectional,
            dropout=dropout,
            padding_id=padding_id,
        )
        check_argument("SequenceClassifier", "padding_id", padding_id, integer(0, vocab_size - 1))
        self.embedding = nn.Embedding(vocab_size, embedding_dim)
        nn.init.normal_(self.embedding.weight, std=_EMBEDDING_STD)
        self.recurrent = (nn.LSTM if cell == "lstm" else nn.GRU)(
            embedding_dim,
            hidden_size,
            num_layers,
            dropout=dropout if num_layers > 1 else 0.0,
            bidirectional=bidirectional,
        )
        self.drop = nn.Dropout(dropout)
        self.head = nn.Linear(hidden_size * (2 if bidirectional else 1), out_features)
        self._mark_built()

    @classmethod
    def from_word_vectors(
        cls,
        vectors: WordVectors,
        vocabulary: Vocabulary,
        out_features: int,
        *,
        freeze: bool = False,
        **options: Any,
    ) -> Self:
        """A classifier of `vocabulary`'s ids whose embeddings begin as a copy of `vectors`.

        With `freeze` they are not trained. `options` go to the constructor.

        >>> vectors = emery.text.WordVectors(["good", "bad"], [[1, 2], [3, 4]])
        >>> vocabulary = emery.text.Vocabulary(["bad", "good"])
        >>> model = SequenceClassifier.from_word_vectors(vectors, vocabulary, 2)
        >>> model.embedding.weight[vocabulary["bad"]].tolist()
        [3.0, 4.0]
        """
        if (padding_id := vocabulary.padding_id) is None:
            raise ValueError(
                "SequenceClassifier: the vocabulary needs a padding token, but has none"
            )
        width = vectors.vector_size
        model = cls(len(vocabulary), out_features, width, padding_id=padding_id, **options)
        model.embedding.weight = vectors.to_embedding(vocabulary, freeze=freeze).weight
        return model

    def forward(self, input: Tensor) -> Tensor:
        check_ids("SequenceClassifier", "the input", input, self.vocab_size)
        ids, lengths = trim_padding(input, self.padding_id)
        features = self.head.weight.new_zeros((len(ids), self.head.in_features))
        if (filled := lengths > 0).any():
            features[filled] = self._read(ids[filled], lengths[filled])
        output: Tensor = self.head(self.drop(features))
        return output

    def _read(self, ids: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(ids, lengths, batch_first=True, enforce_sorted=False)
        states, _ = self.recurrent(packed._replace(data=self.drop(self.embedding(packed.data))))
        return pad_packed_sequence(states, padding_value=-inf)[0].amax(0)
