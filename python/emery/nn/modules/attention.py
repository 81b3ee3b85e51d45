"""Attention with several heads and learned projections."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from emery import _core, _types
from emery._core import Tensor, linear
from emery.nn import functional, init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.modules.linear import Linear
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["MultiheadAttention"]


class NonDynamicallyQuantizableLinear(Linear):
    """A plain `Linear`, under the name that PyTorch prints for the output projection."""


class MultiheadAttention(Module):
    """Projects a query, key and value, attends in `num_heads` heads, and projects the result.

    Inputs are (length, batch, features), or (batch, length, features) if `batch_first`, or
    (length, features). The key has `kdim` features and the value `vdim`, by default `embed_dim`.
    `add_bias_kv` appends a learned key and value, and `add_zero_attn` a pair of zeros.

    >>> x = emery.ones(5, 3, 8)
    >>> output, weights = emery.nn.MultiheadAttention(8, 2)(x, x, x)
    >>> output.shape, weights.shape
    (emery.Size([5, 3, 8]), emery.Size([3, 5, 5]))
    """

    in_proj_bias: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) <= 0 or embed_dim % num_heads:
            raise (ValueError if min(embed_dim, num_heads) <= 0 else AssertionError)(
                "MultiheadAttention: embed_dim must be a positive multiple of num_heads, "
                f"but they are {embed_dim} and {num_heads}"
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        joint = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim

        for name, present, shape in (
            ("q_proj_weight", not joint, (embed_dim, embed_dim)),
            ("k_proj_weight", not joint, (embed_dim, self.kdim)),
            ("v_proj_weight", not joint, (embed_dim, self.vdim)),
            ("in_proj_weight", joint, (3 * embed_dim, embed_dim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ):
            self.register_parameter(
                name, blank_parameter(*shape, device=device, dtype=dtype) if present else None
            )
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight, self.in_proj_weight)
        for reset, parameters in (
            (init.xavier_uniform_, weights),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    reset(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, shaped like the query, and the weights (batch, [heads,] L, S) or None.

        `key_padding_mask` is (batch, S), and `attn_mask` (L, S) or (batch * heads, L, S). A bool
        mask is True where a query may *not* look, and a float one is added to the scores.
        `is_causal` promises that `attn_mask` is the causal mask. `need_weights=False` is quicker,
        and needs memory only linear in the length.
        """
        self._check_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(
                "MultiheadAttention: is_causal describes attn_mask, which is missing; "
                "Transformer.generate_square_subsequent_mask makes it"
            )
        batched = query.ndim == 3
        q, k, v = map(self._split_heads, self._project(query, key, value))
        causal = is_causal and key_padding_mask is None and not need_weights
        mask = self._merge_masks(None if causal else attn_mask, key_padding_mask, q, k, batched)
        if self.bias_k is not None or self.add_zero_attn:
            k, v, mask = self._append_keys(k, v, mask)

        dropout = self.dropout if self.training else 0.0
        if need_weights:
            weights = functional.dropout(_weights_of(q, k, mask), dropout)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            reported = weights if batched else weights.squeeze(0)
        else:
            heads = _core.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
            reported = None
        heads = heads.transpose(1, 2) if self.batch_first else heads.permute(2, 0, 1, 3)
        return linear(
            heads.reshape(query.shape), self.out_proj.weight, self.out_proj.bias
        ), reported

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        error: type[Exception]
        batch_axis = 0 if self.batch_first else 1
        if (
            query.ndim not in (2, 3)
            or key.ndim != query.ndim
            or query.shape[-1] != self.embed_dim
            or key.shape[:-1] != value.shape[:-1]
        ):
            error = AssertionError
        elif query.ndim == 3 and query.shape[batch_axis] != key.shape[batch_axis]:
            error = RuntimeError
        else:
            return
        axes = "batch, {}" if self.batch_first else "{}, batch"
        raise error(
            f"MultiheadAttention: needs a query ({axes.format('L')}, {self.embed_dim}), a key "
            f"({axes.format('S')}, {self.kdim}) and a value ({axes.format('S')}, {self.vdim}), or "
            f"all without the batch, but got {tuple(query.shape)}, {tuple(key.shape)} and "
            f"{tuple(value.shape)}"
        )

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> Sequence[Tensor]:
        weight, bias = self.in_proj_weight, self.in_proj_bias
        if weight is not None and query is key is value:
            return linear(query, weight, bias).chunk(3, -1)
        if weight is None:
            weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        else:
            weights = weight.chunk(3)
        biases = (None,) * 3 if bias is None else bias.chunk(3)
        return list(map(linear, (query, key, value), weights, biases))

    def _split_heads(self, x: Tensor) -> Tensor:
        """A view with the axes (batch, head, position, feature)."""
        if x.ndim == 2:
            x = x.unsqueeze(0 if self.batch_first else 1)
        x = x.view(x.shape[0], x.shape[1], self.num_heads, self.head_dim)
        return x.transpose(1, 2) if self.batch_first else x.permute(1, 2, 0, 3)

    def _merge_masks(
        self, mask: Tensor | None, padding: Tensor | None, q: Tensor, k: Tensor, batched: bool
    ) -> Tensor | None:
        """What to add to the scores."""
        (batch, heads, queries, _), keys = q.shape, k.shape[2]
        if mask is not None:
            shapes = (queries, keys), (batch * heads, queries, keys)
            if mask.shape not in shapes:
                raise (RuntimeError if mask.ndim in (2, 3) else AssertionError)(
                    f"MultiheadAttention: attn_mask must have the shape {shapes[0]} or "
                    f"{shapes[1]}, but has {tuple(mask.shape)}"
                )
            mask = _additive("attn_mask", mask, q)
            if mask.ndim == 3:
                mask = mask.view(batch, heads, queries, keys)
        if padding is None:
            return mask
        if padding.shape != (shape := (batch, keys) if batched else (keys,)):
            raise AssertionError(
                f"MultiheadAttention: key_padding_mask must have the shape {shape}, "
                f"but has {tuple(padding.shape)}"
            )
        padding = _additive("key_padding_mask", padding, q).view(batch, 1, 1, keys)
        return padding if mask is None else mask + padding

    def _append_keys(
        self, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        def extend(x: Tensor, bias: Tensor | None) -> Tensor:
            if bias is not None:
                x = _core.cat([x, self._split_heads(bias).expand(len(x), -1, -1, -1)], 2)
            return functional.pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x

        k, v = extend(k, self.bias_k), extend(v, self.bias_v)
        return (
            k,
            v,
            None if mask is None else functional.pad(mask, (0, k.shape[2] - mask.shape[-1])),
        )


def _additive(name: str, mask: Tensor, like: Tensor) -> Tensor:
    if mask.is_floating_point():
        return mask.to(like.dtype)
    if mask.dtype != _types.dtype.bool:
        raise AssertionError(
            f"MultiheadAttention: {name} must be bool or floating, but is {mask.dtype}"
        )
    return _core.where(mask, -inf, like.new_zeros(()))


def _weights_of(q: Tensor, k: Tensor, mask: Tensor | None) -> Tensor:
    """The softmax of the scores, with zeros for a query that sees no key."""
    scale: float = q.shape[-1] ** -0.5
    scores = (q * scale) @ k.transpose(2, 3)
    if mask is None:
        return scores.softmax(-1)
    blind = (mask == -inf).all(-1, keepdim=True)
    weights = scores.add_(mask.masked_fill(blind, 0)).softmax(-1)
    return weights.masked_fill(blind, 0) if blind.any() else weights
