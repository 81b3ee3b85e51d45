"""Loading a state dict: everything is checked before anything is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from emery._core import Tensor
from emery.nn.modules._members import join
from emery.nn.parameter import Parameter

if TYPE_CHECKING:
    from emery.nn.modules.module import Module

EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def saved_tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    """The module's own entries in a state dict."""
    for name, tensor in (*module._own_parameters.items(), *module._own_buffers.items()):
        if tensor is not None and name not in module._non_persistent_buffers_set:
            yield name, tensor


def load(root: Module, state: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    who = type(root).__name__
    if not isinstance(state, Mapping):
        raise TypeError(f"{who}: load_state_dict needs a dict, but got {type(state).__name__}")
    modules = dict(root.named_modules(remove_duplicate=False))
    places = {
        join(path, name): (module, name, tensor)
        for path, module in modules.items()
        for name, tensor in saved_tensors(module)
    }
    extras = {
        join(path, EXTRA_STATE): module.set_extra_state
        for path, module in modules.items()
        if hasattr(module, "set_extra_state")
    }
    keys = IncompatibleKeys(
        [key for key in (*places, *extras) if key not in state],
        [key for key in state if key not in places and key not in extras],
    )
    found = {key: place for key, place in places.items() if key in state}
    problems = [
        f"{kind} key(s) in state_dict: {', '.join(map(repr, listed))}"
        for kind, listed in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and listed
    ]
    problems += filter(None, (_misfit(key, state[key], found[key][2], assign) for key in found))
    if problems:
        heading = f"Error(s) in loading state_dict for {who}, which is unchanged:"
        raise RuntimeError("\n\t".join([heading, *problems]))

    for key, (module, name, tensor) in found.items():
        if not assign:
            tensor.detach().copy_(state[key].detach())
        elif isinstance(tensor, Parameter):
            given = (
                state[key] if isinstance(state[key], Parameter) else Parameter(state[key], False)
            )
            setattr(module, name, given.requires_grad_(tensor.requires_grad))
        else:
            setattr(module, name, state[key])
    for key, set_extra_state in extras.items():
        if key in state:
            set_extra_state(state[key])
    return keys


def _misfit(key: str, given: Any, own: Tensor, assign: bool) -> str | None:
    if not isinstance(given, Tensor):
        return f"{key} must be an emery Tensor, but is of {type(given)}"
    if given.shape != own.shape:
        return (
            f"size mismatch for {key}: the state has the shape {tuple(given.shape)}, "
            f"and the module {tuple(own.shape)}"
        )
    if assign and own.requires_grad and not given.is_floating_point():
        return f"{key} requires grad, so it cannot be assigned a tensor of {given.dtype}"
    return None
