"""Tables of learned vectors."""

from __future__ import annotations

from typing import Any, Self

from emery._core import Tensor
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.functional._embedding import check_padding, embedding, embedding_bag
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    _defaults: tuple[tuple[str, Any], ...]  # The settings that are printed if they differ.

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        who, shape = type(self).__name__, (num_embeddings, embedding_dim)
        if padding_idx is not None:
            padding_idx = check_padding(who, padding_idx, num_embeddings)
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            self.weight = blank_parameter(*shape, device=device, dtype=dtype)
            self.reset_parameters()
        elif _weight.shape == shape:
            self.weight = Parameter(_weight, not _freeze)
        else:
            raise AssertionError(f"{who}: needs a weight {shape}, but got {tuple(_weight.shape)}")
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *settings: Any, **options: Any
    ) -> Self:
        """A layer that shares the given table. Further arguments are the constructor's."""
        if embeddings.ndim != 2:
            raise AssertionError(
                f"{cls.__name__}: the table must be a matrix, but is {tuple(embeddings.shape)}"
            )
        arguments = (*embeddings.shape, *settings)
        layer = cls(*arguments, **{"_weight": embeddings, **options})
        layer.weight.requires_grad_(not freeze)
        return layer

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def extra_repr(self) -> str:
        settings = [(name, getattr(self, name), default) for name, default in self._defaults]
        changed = [f"{name}={value!r}" for name, value, default in settings if value != default]
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *changed])


_SHARED = ("max_norm", None), ("norm_type", 2), ("scale_grad_by_freq", False)


class Embedding(_Table):
    """Maps indices of any shape to rows of a table, which add a last dimension.

    The row `padding_idx` starts at zero and gets no gradient. Rows that are used are first shrunk
    in place to `max_norm`. `scale_grad_by_freq` averages the gradient over a row's uses in the
    batch. The gradient is dense even if `sparse` is set.

    >>> emery.nn.Embedding(10, 3)(emery.tensor([[4, 7]])).shape
    emery.Size([1, 2, 3])
    """

    _defaults = (("padding_idx", None), *_SHARED, ("sparse", False))

    def forward(self, input: Tensor) -> Tensor:
        limit, averages = self.max_norm, self.scale_grad_by_freq
        return embedding(input, self.weight, self.padding_idx, limit, self.norm_type, averages)


class EmbeddingBag(_Table):
    """The 'sum', 'mean' or 'max' of each bag of an `Embedding`'s rows, without storing those.

    The bags are the rows of a matrix of indices, or the parts of a vector that start at `offsets`;
    with `include_last_offset`, a last offset marks the end. `padding_idx` is left out of every
    bag, and an empty bag gives zeros.

    >>> layer = emery.nn.EmbeddingBag.from_pretrained(emery.eye(2))
    >>> layer(emery.tensor([0, 1, 1]), offsets=emery.tensor([0, 2]))
    tensor([[0.5000, 0.5000],
            [0.0000, 1.0000]])
    """

    _defaults = (*_SHARED, ("mode", None), ("padding_idx", None))

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__(num_embeddings, embedding_dim, *settings, _weight, False, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )
