from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import ClassVar, Self

import emery
from emery import Tensor, nn
from emery._modes import evaluating
from emery._parameters import NONE, SIZE, Rule, check_argument, integer
from emery.models._gpt2_files import read_gpt2
from emery.models._padding import check_ids
from emery.models._ready import SHARE, ReadyModel
from emery.models._sampling import Sampler, pad_prompts
from emery.nn import functional as F

_INITIAL_SPREAD = 0.02


class KeyValueCache:
    """One layer's keys and values so far, in room of shape (N, heads, capacity, head width)."""

    def __init__(self, shape: Sequence[int], dtype: emery.dtype) -> None:
        self.keys, self.values = emery.empty(shape, dtype=dtype), emery.empty(shape, dtype=dtype)
        self.length = 0

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Append positions, and give views of all that are held."""
        start, self.length = self.length, self.length + keys.size(2)
        self.keys[:, :, start : self.length] = keys
        self.values[:, :, start : self.length] = values
        return self.keys[:, :, : self.length], self.values[:, :, : self.length]


class SelfAttention(nn.Module):
    """Each position attends to itself and to those before it."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.inner, self.outer = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, visible: Tensor | None, cache: KeyValueCache | None) -> Tensor:
        """After its first call, a cache takes one position at a time."""
        batch, length, width = x.shape
        query, key, value = (
            part.view(batch, length, self.heads, width // self.heads).transpose(1, 2)
            for part in self.inner(x).split(width, dim=2)
        )
        if cache is not None:
            key, value = cache.extend(key, value)
        dropout = self.dropout if self.training else 0.0
        # A lone query is the newest position, which sees every key.
        heads = F.scaled_dot_product_attention(query, key, value, visible, dropout, length > 1)
        output: Tensor = self.outer(heads.transpose(1, 2).reshape(batch, length, width))
        return output


class Block(nn.Module):
    """Attention, then a hidden layer. Each reads a normalised copy of its input, and adds to it."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, heads, dropout)
        self.hidden_norm = nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, visible: Tensor | None, cache: KeyValueCache | None) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), visible, cache))
        hidden = F.gelu(self.widen(self.hidden_norm(x)), approximate="tanh")
        output: Tensor = x + self.dropout(self.narrow(hidden))
        return output


class GPT(ReadyModel):
    """GPT-2's network: token ids (N, L) to logits (N, L, vocab_size) for the token after each.

    The table that embeds the tokens also scores them.

    Args:
        vocab_size: The number of distinct tokens.
        context_length: The most tokens that the model reads at once.
        width: The size of each position's vector, a multiple of `heads`.
        heads: The number of attention heads in each block.
        layers: The number of blocks.
        dropout: The share of embeddings, attention weights and blocks' results dropped in training.

    >>> model = GPT(50, context_length=16, width=32, layers=2)
    >>> tokens = emery.randint(50, (3, 9))
    >>> model.loss(model(tokens[:, :-1]), tokens[:, 1:]).shape
    emery.Size([])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "vocab_size": SIZE,
        "context_length": SIZE,
        "width": SIZE,
        "heads": SIZE,
        "layers": SIZE,
        "dropout": SHARE,
    }
    vocab_size: int
    context_length: int
    width: int
    heads: int

    def __init__(
        self,
        vocab_size: int,
        context_length: int = 64,
        width: int = 128,
        heads: int = 4,
        layers: int = 4,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self._configure(
            vocab_size=vocab_size,
            context_length=context_length,
            width=width,
            heads=heads,
            layers=layers,
            dropout=dropout,
        )
        if width % heads:
            raise ValueError(f"GPT: width must be a multiple of heads, {heads}, but is {width}")
        self.tokens = nn.Embedding(vocab_size, width)
        self.positions = nn.Embedding(context_length, width)
        self.embedding_dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            elif name.endswith(("outer.weight", "narrow.weight")):
                # Their results add up, and the sum should not grow with the depth.
                nn.init.normal_(weight, std=_INITIAL_SPREAD / math.sqrt(2 * layers))
            elif weight.ndim == 2:
                nn.init.normal_(weight, std=_INITIAL_SPREAD)
        self._mark_built()

    @classmethod
    def from_pretrained(
        cls, path: str | os.PathLike[str], *, heads: int | None = None, dropout: float = 0.0
    ) -> Self:
        """Read GPT-2 weights under Hugging Face's names, as float32 and in evaluation mode.

        Args:
            path: A safetensors file, or a folder with model.safetensors.
            heads: Weights do not tell it. By default it comes from the config.json beside them, or
                else from the published GPT-2 of the same width.
            dropout: For further training.
        """
        sizes, weights = read_gpt2(path, heads)
        model = cls(**sizes, dropout=dropout)
        model.load_state_dict(weights)
        return model.eval()

    def forward(self, input: Tensor) -> Tensor:
        check_ids("GPT", "the input", input, self.vocab_size)
        if input.size(1) > self.context_length:
            raise ValueError(
                f"GPT: the input must be token ids (N, L) with L at most the context length, "
                f"{self.context_length}, but has shape {tuple(input.shape)}"
            )
        return self._score(self._read(input, emery.arange(input.size(1))))

    @staticmethod
    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        """The mean cross-entropy of logits (N, L, V) for ids (N, L), skipping any of -100."""
        if logits.shape[:-1] != targets.shape:
            raise ValueError(
                f"GPT.loss: needs logits (N, L, V) and targets (N, L), but got "
                f"{tuple(logits.shape)} and {tuple(targets.shape)}"
            )
        return F.cross_entropy(logits.flatten(0, -2), targets.flatten())

    def generate(
        self,
        prompt: Tensor | Sequence[int] | Sequence[Sequence[int]],
        max_new_tokens: int,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        end_token: int | None = None,
        use_cache: bool = True,
        generator: emery.Generator | None = None,
    ) -> Tensor:
        """The tokens that follow a prompt: (n,) for one, or (N, n) for a batch. Dropout is off.

        Args:
            prompt: Token ids (L,), or N rows of them, whose lengths may differ.
            max_new_tokens: The largest n. Each token is drawn given the last `context_length`.
            temperature: Divides the logits. At 0 the likeliest token is taken.
            top_k: Draw among only this many likeliest tokens.
            top_p: Of those, draw among only the fewest whose probability reaches this share.
            end_token: A row that draws it is filled with it, until all rows have ended.
            use_cache: Whether to keep keys and values between steps, which only saves time.
            generator: The source of randomness, instead of the default one.

        >>> GPT(50, width=32).generate([[7, 3, 4], [9]], 5, top_k=10).shape
        emery.Size([2, 5])
        """
        who = "GPT.generate"
        check_argument(who, "max_new_tokens", max_new_tokens, integer(0))
        check_argument(who, "end_token", end_token, NONE | integer(0, self.vocab_size - 1))
        draw = Sampler(who, temperature, top_k, top_p, generator)
        prompts, padding, is_batch = pad_prompts(who, prompt, self.vocab_size)
        batch, start = prompts.shape
        shape = (batch, self.heads, min(start + max_new_tokens, self.context_length))
        caches = [
            KeyValueCache((*shape, self.width // self.heads), self.tokens.weight.dtype)
            for _ in self.blocks
        ]
        tokens, ended = prompts, emery.zeros(batch, 1, dtype=emery.bool)
        with evaluating(self):
            for length in range(start, start + max_new_tokens):
                # Once the window slides, every token's position changes, and so do all the keys.
                can_cache = use_cache and length <= self.context_length
                drawn = draw(self._next_logits(tokens, padding, caches if can_cache else None))
                if end_token is not None:
                    drawn = drawn.masked_fill(ended, end_token)
                    ended = drawn == end_token
                tokens = emery.cat([tokens, drawn], dim=1)
                if ended.all():
                    break
        return tokens[:, start:].contiguous() if is_batch else tokens[0, start:]

    def _next_logits(
        self, tokens: Tensor, padding: Tensor, caches: Sequence[KeyValueCache] | None
    ) -> Tensor:
        """Logits (N, V) for what follows rows that each start with `padding` (N, 1) fillers."""
        first = max(0, tokens.size(1) - self.context_length)
        positions = emery.arange(first, tokens.size(1)) - padding.clamp(min=first)
        is_token = positions >= 0
        visible = None if is_token.all() else is_token[:, None, None]
        known = caches[0].length if caches else 0
        unread, positions = tokens[:, first + known :], positions[:, known:].clamp(min=0)
        return self._score(self._read(unread, positions, visible, caches)[:, -1])

    def _read(
        self,
        tokens: Tensor,
        positions: Tensor,
        visible: Tensor | None = None,
        caches: Sequence[KeyValueCache] | None = None,
    ) -> Tensor:
        x: Tensor = self.embedding_dropout(self.tokens(tokens) + self.positions(positions))
        for index, block in enumerate(self.blocks):
            x = block(x, visible, caches[index] if caches else None)
        return x

    def _score(self, x: Tensor) -> Tensor:
        return F.linear(self.norm(x), self.tokens.weight)
