"""Attention."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor

__all__ = ["scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """dropout(softmax(scale * query @ key.mT + attn_mask)) @ value, in memory linear in the length.

    The query is (..., L, E), the key (..., S, E), the value (..., S, Ev) and the result
    (..., L, Ev). `scale` defaults to E ** -0.5. The mask broadcasts to (..., L, S); a bool one is
    True where a query may look. With `is_causal`, query i sees at most the keys 0 to i. A query
    that sees no key gives zeros. With `enable_gqa`, consecutive heads of the query (axis -3) share
    a head of the key and the value.

    >>> x, value = emery.zeros(2, 4), emery.tensor([[1.0], [3.0]])
    >>> emery.nn.functional.scaled_dot_product_attention(x, x, value, is_causal=True).tolist()
    [[1.0], [2.0]]
    """
    return _core.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa
    )
