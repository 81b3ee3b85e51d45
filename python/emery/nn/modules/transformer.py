"""The Transformer of Vaswani and others (2017), and its parts."""

from __future__ import annotations

import copy
from collections.abc import Callable
from math import inf
from typing import ClassVar

from emery import _core
from emery._core import Tensor
from emery.nn import functional, init
from emery.nn._allowance import take_weights
from emery.nn._arguments import Device, DType
from emery.nn.modules.attention import MultiheadAttention
from emery.nn.modules.container import ModuleList
from emery.nn.modules.dropout import Dropout
from emery.nn.modules.linear import Linear
from emery.nn.modules.module import Module
from emery.nn.modules.normalization import LayerNorm

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

Function = Callable[[Tensor], Tensor]


class _Layer(Module):
    """Attention blocks and a feed-forward block, each with a residual connection and a norm."""

    _attentions: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = functional.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, device=device, dtype=dtype
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            self.add_module(f"norm{block}", norm)
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(
                f"{type(self).__name__}: activation must be 'relu', 'gelu' or a function, "
                f"but is {activation!r}"
            )
        self.activation: Function = (
            getattr(functional, activation) if isinstance(activation, str) else activation
        )
        self.norm_first = norm_first

    def _residual(self, x: Tensor, norm: Function, block: Function) -> Tensor:
        return x + block(norm(x)) if self.norm_first else norm(x + block(x))

    # Subclasses of PyTorch's layers call and replace these blocks, so they keep its names.

    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        return _attend(self.self_attn, self.dropout1, x, x, attn_mask, key_padding_mask, is_causal)

    def _feed_forward(self, x: Tensor, dropout: Function) -> Tensor:
        return dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))


def _attend(
    attention: Module,
    dropout: Function,
    x: Tensor,
    memory: Tensor,
    mask: Tensor | None,
    padding: Tensor | None,
    causal: bool,
) -> Tensor:
    output, _ = attention(
        x,
        memory,
        memory,
        attn_mask=mask,
        key_padding_mask=padding,
        need_weights=False,
        is_causal=causal,
    )
    return dropout(output)


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward network. Shapes and masks are `MultiheadAttention`'s.

    Each block's sum with its input is normalized, or with `norm_first` its input is.

    >>> emery.nn.TransformerEncoderLayer(8, 2, 16)(emery.ones(5, 3, 8)).shape
    emery.Size([5, 3, 8])
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        x = self._residual(
            src, self.norm1, lambda x: self._sa_block(x, src_mask, src_key_padding_mask, is_causal)
        )
        return self._residual(x, self.norm2, self._ff_block)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self._feed_forward(x, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """A `TransformerEncoderLayer` with attention to `memory` between its two blocks.

    >>> layer = emery.nn.TransformerDecoderLayer(8, 2, 16)
    >>> layer(emery.ones(5, 3, 8), memory=emery.ones(7, 3, 8)).shape
    emery.Size([5, 3, 8])
    """

    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        own = (tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        cross = (memory, memory_mask, memory_key_padding_mask, memory_is_causal)
        x = self._residual(tgt, self.norm1, lambda x: self._sa_block(x, *own))
        x = self._residual(x, self.norm2, lambda x: self._mha_block(x, *cross))
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        return _attend(
            self.multihead_attn, self.dropout2, x, mem, attn_mask, key_padding_mask, is_causal
        )

    def _ff_block(self, x: Tensor) -> Tensor:
        return self._feed_forward(x, self.dropout3)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        copies = max(num_layers - 1, 0)
        for weight in layer.parameters():
            take_weights(copies * weight.numel(), tensors=copies)
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, *args: Tensor, **masks: Tensor | bool | None) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args, **masks)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of `encoder_layer`, then `norm` if given. The last two arguments have no effect.

    >>> encoder = emery.nn.TransformerEncoder(emery.nn.TransformerEncoderLayer(8, 2, 16), 3)
    >>> encoder(emery.ones(5, 3, 8)).shape
    emery.Size([5, 3, 8])
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        return self._run(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """Copies of `decoder_layer`, then `norm` if given.

    >>> decoder = emery.nn.TransformerDecoder(emery.nn.TransformerDecoderLayer(8, 2, 16), 3)
    >>> decoder(emery.ones(5, 3, 8), memory=emery.ones(7, 3, 8)).shape
    emery.Size([5, 3, 8])
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        return self._run(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder for `src`, and a decoder for `tgt` that attends to the encoder's output.

    >>> model = emery.nn.Transformer(8, 2, 1, 1, dim_feedforward=16)
    >>> mask = model.generate_square_subsequent_mask(5)
    >>> model(emery.ones(7, 3, 8), emery.ones(5, 3, 8), tgt_mask=mask).shape
    emery.Size([5, 3, 8])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = functional.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()

        def parts(layer: type[_Layer], count: int) -> tuple[Module, int, Module]:
            design = (d_model, nhead, dim_feedforward, dropout, activation)
            options = (layer_norm_eps, batch_first, norm_first, bias, device, dtype)
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            return layer(*(design + options)), count, norm

        if custom_encoder is None:
            custom_encoder = TransformerEncoder(*parts(TransformerEncoderLayer, num_encoder_layers))
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(*parts(TransformerDecoderLayer, num_decoder_layers))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        batch_axis = 0 if self.batch_first else 1
        same_batch = src.ndim != 3 or src.shape[batch_axis] == tgt.shape[batch_axis]
        if not (same_batch and src.shape[-1] == tgt.shape[-1] == self.d_model):
            raise RuntimeError(
                f"Transformer: src and tgt need one batch size and {self.d_model} features, "
                f"but have the shapes {tuple(src.shape)} and {tuple(tgt.shape)}"
            )
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        output: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return output

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: Device = None, dtype: DType = None
    ) -> Tensor:
        """The causal mask: -inf above the diagonal, and zero elsewhere."""
        return _core.full((sz, sz), -inf, device=device, dtype=dtype).triu(1)
