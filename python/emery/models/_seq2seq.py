from __future__ import annotations

from typing import ClassVar

import emery
from emery import Tensor, nn
from emery._modes import evaluating
from emery._parameters import SIZE, Rule, check_argument, integer, real
from emery.models._beam_search import beam_search
from emery.models._decoding import CachedDecoder
from emery.models._padding import check_ids, trim_padding
from emery.models._ready import SHARE, ReadyModel

_LONGEST_WAVE = 10_000  # Of the position code, in positions per radian; from Vaswani and others.


class Seq2Seq(ReadyModel):
    """A Transformer that turns one sequence of token ids into another.

    Norms come before each block, positions are coded by sinusoids and so have no limit, and the
    target's embeddings are also the output layer. Padding changes no result, wherever it stands.

    Args:
        source_vocab_size: The number of distinct source ids, including `padding_id`.
        target_vocab_size: The same for the target.
        width: The size of a token's vector: a multiple of `heads`.
        heads: The number of attention heads.
        layers: The number of layers in the encoder, and also in the decoder.
        hidden: The width inside each feed-forward block.
        dropout: The share of activations and attention weights that is dropped in training.
        padding_id: The id that fills a row, on both sides. The default is `text.Vocabulary`'s.

    >>> model = Seq2Seq(9, 7, width=8)
    >>> source, target = emery.tensor([[4, 8, 5], [6, 0, 0]]), emery.tensor([[2, 5, 3], [2, 3, 0]])
    >>> logits = model(source, target[:, :-1])
    >>> logits.shape
    emery.Size([2, 2, 7])
    >>> model.loss(logits, target[:, 1:]).backward()
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "source_vocab_size": SIZE,
        "target_vocab_size": SIZE,
        "width": SIZE,
        "heads": SIZE,
        "layers": SIZE,
        "hidden": SIZE,
        "dropout": SHARE,
        "padding_id": integer(0),
    }
    source_vocab_size: int
    target_vocab_size: int
    width: int
    padding_id: int

    def __init__(
        self,
        source_vocab_size: int,
        target_vocab_size: int,
        width: int = 128,
        heads: int = 4,
        layers: int = 2,
        hidden: int = 256,
        dropout: float = 0.1,
        padding_id: int = 0,
    ) -> None:
        super().__init__()
        self._configure(
            source_vocab_size=source_vocab_size,
            target_vocab_size=target_vocab_size,
            width=width,
            heads=heads,
            layers=layers,
            hidden=hidden,
            dropout=dropout,
            padding_id=padding_id,
        )
        shared_ids = integer(0, min(source_vocab_size, target_vocab_size) - 1)
        check_argument("Seq2Seq", "padding_id", padding_id, shared_ids)
        if width % heads:
            raise ValueError(f"Seq2Seq: width must be a multiple of heads, {heads}, but is {width}")
        self.source_embedding = nn.Embedding(source_vocab_size, width)
        self.target_embedding = nn.Embedding(target_vocab_size, width)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=width**-0.5)  # Logits begin with variance 1.
        self.drop = nn.Dropout(dropout)
        self.transformer = nn.Transformer(
            width, heads, layers, layers, hidden, dropout, batch_first=True, norm_first=True
        )
        self._mark_built()

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """For ids (N, S) and (N, T), the logits (N, T, target_vocab_size) of each next token."""
        memory, padding = self._encode(source)
        check_ids("Seq2Seq", "the target", target, self.target_vocab_size)
        if len(source) != len(target):
            raise ValueError(
                f"Seq2Seq: {len(source)} sources need as many targets, but have {len(target)}"
            )
        return self._logits(self._decode(target, memory, padding))

    def loss(self, logits: Tensor, target: Tensor, label_smoothing: float = 0.0) -> Tensor:
        """The mean cross-entropy over the next tokens (N, T) that are not padding."""
        if logits.shape[:-1] != target.shape:
            raise ValueError(
                f"Seq2Seq.loss: logits of shape {tuple(logits.shape)} need a target of shape "
                f"{tuple(logits.shape[:-1])}, but it has {tuple(target.shape)}"
            )
        return nn.functional.cross_entropy(
            logits.flatten(0, 1),
            target.flatten().long(),
            ignore_index=self.padding_id,
            label_smoothing=label_smoothing,
        )

    def generate(
        self,
        source: Tensor,
        start_id: int,
        end_id: int,
        *,
        max_length: int = 50,
        beam_size: int = 1,
        length_penalty: float = 1.0,
    ) -> Tensor:
        """A likely target for each source (N, S), as padded ids, found without dropout.

        A row holds what follows `start_id`, up to and including `end_id`, and at most `max_length`
        tokens. Each step keeps the `beam_size` likeliest hypotheses, so 1 is greedy decoding. Of
        the last ones, that with the highest log-probability / length ** `length_penalty` wins.

        >>> source = emery.tensor([[4, 8, 5], [6, 0, 0]])
        >>> Seq2Seq(9, 7, width=8).generate(source, 2, 3, max_length=1, beam_size=4).shape
        emery.Size([2, 1])
        """
        who, known_id = "Seq2Seq.generate", integer(0, self.target_vocab_size - 1)
        check_argument(who, "start_id", start_id, known_id)
        check_argument(who, "end_id", end_id, known_id)
        check_argument(who, "max_length", max_length, SIZE)
        check_argument(who, "beam_size", beam_size, SIZE)
        check_argument(who, "length_penalty", length_penalty, real(0, 10))
        if len({start_id, end_id, self.padding_id}) < 3:
            raise ValueError(
                f"{who}: start_id, end_id and padding_id must differ, "
                f"but are {start_id}, {end_id} and {self.padding_id}"
            )
        with evaluating(self):
            memory, padding = self._encode(source)
            decoder = CachedDecoder(self.transformer.decoder, memory, padding)
            code = _sinusoids(0, self.width)

            def next_logits(parents: Tensor, prefixes: Tensor) -> Tensor:
                nonlocal code
                if (length := prefixes.shape[1]) >= len(code):
                    code = _sinusoids(4 * length + 16, self.width).to(memory.dtype)
                vectors = self.target_embedding(prefixes[:, -1]) * self.width**0.5 + code[length]
                return self._logits(decoder.step(vectors, parents))

            best = beam_search(
                next_logits,
                len(source),
                start_id=start_id,
                end_id=end_id,
                padding_id=self.padding_id,
                max_length=max_length,
                beam_size=beam_size,
                length_penalty=length_penalty,
            )
        return trim_padding(best, self.padding_id)[0]

    def _encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's output, and where it is padding."""
        check_ids("Seq2Seq", "the source", source, self.source_vocab_size)
        source, _ = trim_padding(source, self.padding_id)
        padding = source == self.padding_id
        vectors = self._embed(self.source_embedding, source)
        return self.transformer.encoder(vectors, src_key_padding_mask=padding), padding

    def _decode(self, target: Tensor, memory: Tensor, memory_padding: Tensor) -> Tensor:
        states: Tensor = self.transformer.decoder(
            self._embed(self.target_embedding, target),
            memory,
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1]),
            tgt_key_padding_mask=target == self.padding_id,
            memory_key_padding_mask=memory_padding,
        )
        return states

    def _embed(self, embedding: nn.Embedding, ids: Tensor) -> Tensor:
        positions = (ids != self.padding_id).cumsum(1)  # From 1; padding is not counted.
        code = _sinusoids(ids.shape[1] + 1, self.width).to(embedding.weight.dtype)
        vectors: Tensor = self.drop(embedding(ids) * self.width**0.5 + code[positions])
        return vectors

    def _logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.target_embedding.weight)


def _sinusoids(length: int, width: int) -> Tensor:
    """A row for each position: its sine and cosine at each of a series of falling frequencies."""
    frequencies = _LONGEST_WAVE ** -(emery.arange(0, width, 2, dtype=emery.float64) / width)
    angles = emery.arange(length)[:, None] * frequencies
    return emery.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :width]
