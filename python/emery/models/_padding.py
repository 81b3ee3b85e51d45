"""Padded batches of token ids."""

from __future__ import annotations

import emery
from emery import Tensor


def check_ids(who: str, name: str, ids: Tensor, vocab_size: int) -> None:
    if not isinstance(ids, Tensor) or ids.dtype not in (emery.int64, emery.int32):
        found = ids.dtype if isinstance(ids, Tensor) else type(ids).__name__
        raise TypeError(f"{who}: {name} must be a tensor of int64 or int32 ids, but is {found}")
    if ids.ndim != 2:
        raise ValueError(
            f"{who}: {name} must be a padded batch (N, length), but has shape {tuple(ids.shape)}"
        )
    if (outside := (ids < 0) | (ids >= vocab_size)).any():
        raise IndexError(
            f"{who}: {name} must hold ids from 0 to {vocab_size - 1}, "
            f"but one is {ids[outside][0].item()}"
        )


def trim_padding(ids: Tensor, padding_id: int) -> tuple[Tensor, Tensor]:
    """The batch with its padding on the right and no more of it than it needs, and the lengths."""
    is_token = ids != padding_id
    lengths = is_token.sum(1)
    trimmed = ids.new_full((len(ids), max([1, *lengths.tolist()])), padding_id)
    trimmed[emery.arange(trimmed.shape[1]) < lengths[:, None]] = ids[is_token]
    return trimmed, lengths
