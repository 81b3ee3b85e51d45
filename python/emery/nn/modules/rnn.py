"""Recurrent layers, and the cells that take one of their steps."""

from __future__ import annotations

import numbers
import warnings
from typing import Any

from emery._core import Tensor, recurrent_cell, recurrent_layers
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter
from emery.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_KINDS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _simple_mode(who: str, nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"{who}: nonlinearity must be 'tanh' or 'relu', but is {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Module):
    """What layers and cells share."""

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self.input_size = self._positive("input_size", input_size)
        self.hidden_size = self._positive("hidden_size", hidden_size)
        self.bias = bias

    def _positive(self, name: str, value: Any) -> int:
        if not isinstance(value, numbers.Integral):
            raise TypeError(f"{type(self).__name__}: {name} must be an integer, but is {value!r}")
        if value <= 0:
            raise ValueError(f"{type(self).__name__}: {name} must be positive, but is {value}")
        return int(value)

    def _add_parameters(
        self, suffix: str, gates: int, inputs: int, device: Device, dtype: DType
    ) -> None:
        rows = gates * self.hidden_size
        shapes = [(rows, inputs), (rows, self.hidden_size), (rows,), (rows,)]
        for kind, shape in zip(_KINDS, shapes, strict=True):
            absent = len(shape) == 1 and not self.bias
            parameter = None if absent else blank_parameter(*shape, device=device, dtype=dtype)
            self.register_parameter(kind + suffix, parameter)

    def reset_parameters(self) -> None:
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _pair(self, hx: Any) -> tuple[Tensor, Tensor]:
        if not isinstance(hx, (tuple, list)) or len(hx) != 2:
            raise TypeError(
                f"{type(self).__name__}: the state must be a pair of tensors (h, c), "
                f"but got a {type(hx).__name__}"
            )
        return hx[0], hx[1]

    def _describe(self, **defaults: object) -> str:
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        sizes = f"{self.input_size}, {self.hidden_size}"
        return f"{sizes}, {self._settings(*changed)}" if changed else sizes


class RNNBase(_Recurrent):
    """A stack of recurrent layers; `mode` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".

    The input is (steps, batch, input_size), or (batch, steps, input_size) with `batch_first`, or
    (steps, input_size), or a `PackedSequence`. A call returns the last layer's hidden states,
    laid out as the input is with the directions side by side, and the final state. A state is
    (num_layers * directions, batch, hidden_size), without the batch if the input has none; the
    initial one is zero unless given. In training, `dropout` applies between the layers.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.mode, self.num_layers = mode, self._positive("num_layers", num_layers)
        self.batch_first, self.bidirectional, self.proj_size = batch_first, bidirectional, proj_size
        self._check_options(dropout)
        self.dropout = float(dropout)

        directions = ("", "_reverse") if bidirectional else ("",)
        self._weight_names: list[str] = []
        for layer in range(num_layers):
            inputs = len(directions) * self.hidden_size if layer else self.input_size
            for suffix in (f"_l{layer}{direction}" for direction in directions):
                self._add_parameters(suffix, _GATES[mode], inputs, device, dtype)
                self._weight_names += [kind + suffix for kind in _KINDS]
        self.reset_parameters()

    def _check_options(self, dropout: Any) -> None:
        who = type(self).__name__
        if self.mode not in _GATES:
            raise ValueError(f"{who}: mode must be one of {list(_GATES)}, but is {self.mode!r}")
        for name in ("bias", "batch_first"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"{who}: {name} must be a bool, but is {getattr(self, name)!r}")
        is_number = isinstance(dropout, numbers.Real) and not isinstance(dropout, bool)
        if not (is_number and 0 <= dropout <= 1):
            raise ValueError(f"{who}: dropout must be a number from 0 to 1, but is {dropout!r}")
        if dropout and self.num_layers == 1:
            message = f"{who}: dropout applies between layers, so with one layer it does nothing"
            warnings.warn(message, stacklevel=4)
        if self.proj_size > 0 and self.mode == "LSTM":
            raise NotImplementedError(f"{who}: proj_size is not supported; leave it at 0")
        if self.proj_size != 0:
            raise ValueError(f"{who}: proj_size must be 0, but is {self.proj_size}")

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        weights = [getattr(self, name) for name in self._weight_names]
        return [weights[i : i + (4 if self.bias else 2)] for i in range(0, len(weights), 4)]

    def flatten_parameters(self) -> None:
        """Does nothing: the weights need no particular place in memory."""

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        states = () if hx is None else self._pair(hx) if self.mode == "LSTM" else (hx,)
        if isinstance(input, PackedSequence):
            return self._run_packed(input, states)
        if not isinstance(input, Tensor):
            raise TypeError(
                f"{type(self).__name__}: the input must be a Tensor or a PackedSequence, "
                f"but got {type(input).__name__}"
            )
        if not self.batch_first or input.ndim != 3:
            return self._run(input, None, states)
        output, final = self._run(input.transpose(0, 1), None, states)
        return output.transpose(0, 1), final

    def _run(
        self, input: Tensor, batch_sizes: Tensor | None, states: tuple[Tensor, ...]
    ) -> tuple[Tensor, Any]:
        weights = [getattr(self, name) for name in self._weight_names]
        if input.dtype is not weights[0].dtype:
            raise ValueError(
                f"{type(self).__name__}: the weights are {weights[0].dtype}, but the input is "
                f"{input.dtype}; convert one with .float() or .double()"
            )
        dropout = self.dropout if self.training else 0.0
        return recurrent_layers(
            self.mode, input, weights, bool(self.bidirectional), dropout, batch_sizes, *states
        )

    def _run_packed(
        self, input: PackedSequence, states: tuple[Tensor, ...]
    ) -> tuple[PackedSequence, Any]:
        data, batch_sizes, order, inverse = input
        if order is not None:
            # A state of the wrong shape goes on as it is, to be refused.
            batch = (len(order),)
            states = tuple(s.index_select(1, order) if s.shape[1:2] == batch else s for s in states)
        output, final = self._run(data, batch_sizes, states)
        if inverse is not None and self.mode == "LSTM":
            final = tuple(state.index_select(1, inverse) for state in final)
        elif inverse is not None:
            final = final.index_select(1, inverse)
        return PackedSequence(output, batch_sizes, order, inverse), final

    def extra_repr(self) -> str:
        return self._describe(
            num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


class RNN(RNNBase):
    """Elman layers: h' = tanh(W_ih x + b_ih + W_hh h + b_hh), or ReLU. See `RNNBase` for the rest.

    >>> output, h = emery.nn.RNN(3, 8, nonlinearity="relu")(emery.ones(5, 2, 3))
    >>> output.shape, h.shape
    (emery.Size([5, 2, 8]), emery.Size([1, 2, 8]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        mode = _simple_mode("RNN", nonlinearity)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Layers of `LSTMCell`s, whose state is a pair (h, c). See `RNNBase` for arguments and shapes.

    >>> lstm = emery.nn.LSTM(3, 8, num_layers=2, batch_first=True, bidirectional=True)
    >>> output, (h, c) = lstm(emery.ones(2, 5, 3))
    >>> output.shape, c.shape
    (emery.Size([2, 5, 16]), emery.Size([4, 2, 8]))
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    """Layers of `GRUCell`s. See `RNNBase` for arguments and shapes.

    >>> output, h = emery.nn.GRU(3, 8)(emery.ones(5, 3))
    >>> output.shape, h.shape
    (emery.Size([5, 8]), emery.Size([1, 8]))
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(_Recurrent):
    """One step, from an input of (batch, input_size) and a state of (batch, hidden_size).

    Both may lack the batch. The state is zero unless given. `num_chunks` counts the gates.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_parameters("", num_chunks, self.input_size, device, dtype)
        self.reset_parameters()

    def _weights(self) -> tuple[Tensor | None, ...]:
        return self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh

    def extra_repr(self) -> str:
        return self._describe(bias=True)


class RNNCell(RNNCellBase):
    """h' = tanh(W_ih x + b_ih + W_hh h + b_hh), or ReLU.

    >>> emery.nn.RNNCell(3, 8)(emery.ones(2, 3)).shape
    emery.Size([2, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self._mode, self.nonlinearity = _simple_mode("RNNCell", nonlinearity), nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        hidden: Tensor = recurrent_cell(self._mode, input, self._weights(), hx)
        return hidden

    def extra_repr(self) -> str:
        return self._describe(bias=True, nonlinearity="tanh")


class LSTMCell(RNNCellBase):
    """c' = sigmoid(f) c + sigmoid(i) tanh(g) and h' = sigmoid(o) tanh(c'), as a pair (h', c').

    i, f, g and o are the four quarters of W_ih x + b_ih + W_hh h + b_hh.

    >>> cell = emery.nn.LSTMCell(3, 8)
    >>> h, c = cell(emery.ones(2, 3), cell(emery.ones(2, 3)))
    >>> h.shape
    emery.Size([2, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["LSTM"], device, dtype)

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        states = () if hx is None else self._pair(hx)
        pair: tuple[Tensor, Tensor] = recurrent_cell("LSTM", input, self._weights(), *states)
        return pair


class GRUCell(RNNCellBase):
    """h' = (1 - z) n + z h, where n = tanh(x_n + r h_n) and r, z = sigmoid(x_r + h_r, x_z + h_z).

    x_r, x_z and x_n are the thirds of W_ih x + b_ih, and h_r, h_z and h_n those of W_hh h + b_hh.

    >>> emery.nn.GRUCell(3, 8)(emery.ones(3), emery.zeros(8)).shape
    emery.Size([8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["GRU"], device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        hidden: Tensor = recurrent_cell("GRU", input, self._weights(), hx)
        return hidden
