"""What ready models share: checked arguments, initial weights, and saving without pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeVar

import emery
from emery import Tensor, nn
from emery._parameters import Rule, check_parameters, real
from emery.nn._allowance import allowing_weights
from emery.nn.modules._hooks import Hooks

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)

SHARE = Rule("at least 0 and below 1", lambda value: real(0).accepts(value) and value < 1)
_UNSKETCHED = {"training", "_built_as", "_non_persistent_buffers_set"}


class ReadyModel(nn.Module):
    """A network that its constructor's arguments describe fully.

    The constructor stores the arguments named in `_rules` through `_configure`, makes its layers,
    and ends with `_mark_built`. Loading refuses arguments that call for far more weights than the
    file holds, before they are allocated. The layers of `nn` see to that themselves; a model makes
    a bare parameter with `blank_parameter`, and announces a saved buffer with `take_weights`.
    """

    _rules: ClassVar[Mapping[str, Rule]]

    def _configure(self, **arguments: Any) -> None:
        vars(self).update(arguments)
        check_parameters(self, self._rules)
        for name, value in arguments.items():
            if isinstance(value, list | tuple):
                setattr(self, name, tuple(map(int, value)))

    def _mark_built(self) -> None:
        self._built_as = self._outline()

    def _is_as_built(self) -> bool:
        """False once a layer is replaced, altered or hooked, which the arguments do not record."""
        return self._built_as == self._outline()

    def _outline(self) -> list[Any]:
        return [
            {
                name: _sketch(value)
                for name, value in vars(module).items()
                if name not in _UNSKETCHED
            }
            for module in self.modules()
        ]

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._rules}

    def _saved_parts(self) -> tuple[dict[str, Any], dict[str, Tensor], list[bool]]:
        modes = [bool(module.training) for module in self.modules()]
        return self._arguments(), dict(self.state_dict(keep_vars=True)), modes

    @classmethod
    def _from_saved_parts(
        cls, arguments: dict[str, Any], state: dict[str, Any], modes: list[bool]
    ) -> Self:
        if not all(isinstance(value, Tensor) for value in state.values()):
            raise ValueError(f"{cls.__name__}: its weights must all be tensors")
        with allowing_weights(state.values()), emery.random.fork_rng():
            model = cls(**arguments)
        if _shapes(state) != _shapes(model.state_dict()):
            raise ValueError(f"{cls.__name__}: its weights do not fit the arguments {arguments}")
        if dtypes := [tensor.dtype for tensor in state.values() if tensor.is_floating_point()]:
            model.to(dtypes[0])  # For the buffers that are not saved.
        for key, tensor in state.items():  # Tied weights arrive as one object, and so stay tied.
            owner, _, name = key.rpartition(".")
            setattr(model.get_submodule(owner), name, tensor)
        for module, training in zip(model.modules(), modes, strict=True):
            module.training = bool(training)
        return model


def linear(inputs: int, outputs: int, *, before_relu: bool) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    return _for_relu(layer) if before_relu else layer


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    """A 3 x 3 convolution that keeps the image's size, to be followed by a ReLU."""
    return _for_relu(nn.Conv2d(inputs, outputs, 3, padding=1))


def _for_relu(layer: Layer) -> Layer:
    """He's initialisation, which keeps the signal's scale from layer to layer."""
    nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    return layer


def _sketch(attribute: Any) -> Any:
    """What of a module's attribute the arguments decide, and the saved weights do not."""
    if isinstance(attribute, Tensor):
        return attribute.shape
    if isinstance(attribute, nn.Module):
        return type(attribute)
    if isinstance(attribute, dict):  # A table of members, each of which is an attribute too.
        return list(attribute)
    if isinstance(attribute, Hooks) and not any(vars(attribute).values()):
        attribute = None  # They have all been removed.
    return attribute if callable(attribute) else repr(attribute)


def _shapes(state: Mapping[str, Tensor]) -> dict[str, emery.Size]:
    return {key: tensor.shape for key, tensor in state.items()}
