"""The base class of optimizers: parameter groups, state, and saving both."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from emery import _core
from emery._core import Tensor

Group = dict[str, Any]
ParamsT = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()  # The default of an option that every group must set.


class Optimizer:
    """Holds `param_groups`, each a dict of options and "params", and each parameter's `state`.

    `params` gives tensors, (name, tensor) pairs, or groups whose options override `defaults`.
    A subclass defines `step`.

    >>> class SignDescent(emery.optim.Optimizer):
    ...     @emery.no_grad()
    ...     def step(self):
    ...         for group in self.param_groups:
    ...             for parameter in group["params"]:
    ...                 parameter -= group["lr"] * parameter.grad.sign()
    >>> weight = emery.ones(1, requires_grad=True)
    >>> weight.sum().backward()
    >>> SignDescent([weight], {"lr": 0.25}).step()
    >>> weight.item()
    0.75
    """

    def __init__(self, params: ParamsT, defaults: Group) -> None:
        who = type(self).__name__
        if isinstance(params, Tensor):
            raise TypeError(f"{who}: needs an iterable of tensors or dicts, but got one Tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError(f"{who}: got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Adds parameters with options of their own, such as layers that were frozen until now."""
        who = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{who}: a group must be a dict, but got {type(param_group).__name__}")
        param_group.update(_parameters_and_names(who, param_group["params"]))
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"{who}: a parameter group does not set the required {name!r}")

        members = set(param_group["params"])
        if len(members) < len(param_group["params"]):
            warnings.warn(f"{who}: a group has duplicate parameters", stacklevel=3)
        for group in self.param_groups:
            if not members.isdisjoint(group["params"]):
                raise ValueError(f"{who}: some parameters appear in more than one parameter group")
            if members and group["params"] and _is_named(group) != _is_named(param_group):
                raise ValueError(f"{who}: either all groups name their parameters, or none does")
        self.param_groups.append(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients, or fills them with zeros."""
        for group in self.param_groups:
            _core.zero_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters that have a gradient, after calling `closure` for the loss."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, with each parameter replaced by its number. Shares tensors."""
        numbers: dict[Any, int] = {}
        for number, parameter in enumerate(_parameters_of(self.param_groups)):
            numbers.setdefault(parameter, number)
        return {
            "state": {numbers.get(key, key): entries for key, entries in self.state.items()},
            "param_groups": [
                {**_options_of(group), "params": [numbers[p] for p in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Copies in what `state_dict()` returned, in the dtypes of the present parameters.

        An error changes nothing.
        """
        saved_groups = copy.deepcopy(state_dict["param_groups"])
        sizes, saved_sizes = (
            [len(group["params"]) for group in groups]
            for groups in (self.param_groups, saved_groups)
        )
        if sizes != saved_sizes:
            raise ValueError(
                f"{type(self).__name__}: the parameter groups have the sizes {sizes}, "
                f"but those of the state dict have {saved_sizes}"
            )
        owners = dict(
            zip(_parameters_of(saved_groups), _parameters_of(self.param_groups), strict=True)
        )
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, entries in state_dict["state"].items():
            if (owner := owners.get(key)) is not None:
                self._check_state(key, owner, entries)
            state[key if owner is None else owner] = _copy_for(owner, entries)
        for saved, group in zip(saved_groups, self.param_groups, strict=True):
            saved["params"] = group["params"]
            if _is_named(group):
                saved.setdefault("param_names", group["param_names"])
        self.__setstate__({"state": state, "param_groups": saved_groups})

    def _check_state(self, number: int, parameter: Tensor, entries: Any) -> None:
        """Refuses saved entries that `step` could not use."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A checkpoint may be older than some of the options.
        for group in self.param_groups:
            for name, default in self.defaults.items():
                group.setdefault(name, default)

    def __repr__(self) -> str:
        lines = []
        for number, group in enumerate(self.param_groups):
            options = (
                f"    {name}: {value}\n" for name, value in sorted(_options_of(group).items())
            )
            lines.append(f"\nParameter Group {number}\n{''.join(options)}")
        return f"{type(self).__name__} ({''.join(lines)})"


def _parameters_of(groups: list[Group]) -> list[Any]:
    return [parameter for group in groups for parameter in group["params"]]


def _options_of(group: Group) -> Group:
    return {name: value for name, value in group.items() if name != "params"}


def _is_named(group: Group) -> bool:
    return "param_names" in group


def _parameters_and_names(who: str, given: Any) -> Group:
    if isinstance(given, set):
        raise TypeError(f"{who}: parameters need an order that is the same in every run, not a set")
    items = [given] if isinstance(given, Tensor) else list(given)
    names = [item[0] for item in items if isinstance(item, tuple)]
    parameters = [item[1] if isinstance(item, tuple) else item for item in items]
    if 0 < len(names) < len(items):
        raise ValueError(f"{who}: either all parameters have names, or none has")
    for parameter in parameters:
        if not isinstance(parameter, Tensor):
            raise TypeError(f"{who}: can optimize only tensors, not {type(parameter).__name__}")
        if not (parameter.is_leaf or parameter.retains_grad):
            raise ValueError(f"{who}: can't optimize a non-leaf Tensor; detach() it first")
    return {"params": parameters, "param_names": names} if names else {"params": parameters}


def _copy_for(parameter: Tensor | None, value: Any, name: object = None) -> Any:
    if isinstance(value, Tensor):
        follows = parameter is not None and name != "step" and value.is_floating_point()
        return value.detach().to(parameter if follows else value, copy=True)
    if isinstance(value, dict):
        return {key: _copy_for(parameter, item, key) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_for(parameter, item) for item in value)
    return copy.deepcopy(value)
