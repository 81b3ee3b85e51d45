"""Builds an agent's networks from `policy_kwargs`, runs them and improves them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, ClassVar

import emery
from emery import Tensor, nn, optim
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    INFINITY,
    NONE,
    SIZES,
    Rule,
    above,
    check_argument,
    instance_of,
    integer,
    one_of,
    real,
)
from emery.rl._agent import Agent
from emery.rl._environments import Environments
from emery.rl._spaces import Array

BUILT_IN = one_of("MlpPolicy", "MultiInputPolicy")
UNSUPPORTED = Rule("None, the only value supported", lambda value: value is None)
OFF = Rule("False, the only value supported", lambda value: BOOLEAN.accepts(value) and not value)
_OPTION_RULES = {
    "activation_fn": Rule(
        "a class such as nn.ReLU, without its parentheses",
        lambda value: callable(value) and not isinstance(value, nn.Module),
    ),
    "log_std_init": real(),
    "optimizer_class": CALLABLE,
    "optimizer_kwargs": NONE | instance_of("a dict", Mapping),
}


class NeuralAgent(Agent):
    """An agent whose knowledge is in `policy`, a Module, which `optimizer` improves.

    `_make_policy` builds it from what the constructor was given under that name. It is in
    evaluation mode except during updates.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Agent._rules,
        "batch_size": integer(1),
        "max_grad_norm": above(0) | INFINITY,
        "policy_kwargs": NONE | instance_of("a dict", Mapping),
        "device": Rule("'auto' or 'cpu'", lambda device: str(device) in ("auto", "cpu")),
    }
    # The keys of `policy_kwargs` with their defaults. These shape only the built-in networks.
    _network_options: ClassVar[dict[str, Any]]
    _other_options: ClassVar[dict[str, Any]]

    policy: Any
    policy_kwargs: dict[str, Any] | None
    max_grad_norm: float

    def _build(self) -> None:
        self._given_policy = self.policy
        options = {
            "optimizer_class": optim.Adam,
            "optimizer_kwargs": None,
            "normalize_images": True,
        }
        options |= self._other_options
        if isinstance(self.policy, str):
            options |= self._network_options
        if unknown := sorted(set(self.policy_kwargs or {}) - set(options)):
            raise ValueError(
                f"{self._name}: policy_kwargs takes {sorted(options)} here, but got {unknown}; "
                "for any other network, pass your own as the policy"
            )
        self._options: dict[str, Any] = options | dict(self.policy_kwargs or {})
        if self._options.get("net_arch", ()) is None:
            self._options["net_arch"] = options["net_arch"]
        for name, rule in _OPTION_RULES.items():
            if name in self._options:
                check_argument(self._name, name, self._options[name], rule)
        self._choose_inputs()
        self.policy = self._make_policy().eval()
        self._parameters = [each for each in self.policy.parameters() if each.requires_grad]
        kind, given = self._options["optimizer_class"], self._options["optimizer_kwargs"]
        self.optimizer = kind(self._parameters, **self._optimizer_options(kind, given))
        self.num_updates = 0

    def _choose_inputs(self) -> None:
        """Networks get batches of their weights' dtype, and pixels as shares of 255."""
        given = self.policy if isinstance(self.policy, tuple | list) else [self.policy]
        weights = (w for each in given if isinstance(each, nn.Module) for w in each.parameters())
        self._dtype = next((each.dtype for each in weights), emery.get_default_dtype())
        space, are_images = self.observation_space, self._encoder.are_images
        are_pixels = are_images and (space.low == 0).all() and (space.high == 255).all()
        self._scales_images = are_pixels and self._options["normalize_images"]
        self._converts_inputs = are_images or self._dtype != emery.float32

    def _make_policy(self) -> nn.Module:
        raise NotImplementedError

    def _optimizer_options(self, kind: Any, given: dict[str, Any] | None) -> dict[str, Any]:
        return given or {}

    def _perceptron(self, widths: Any, outputs: int) -> nn.Sequential:
        check_argument(self._name, "net_arch", widths, SIZES)
        sizes = [math.prod(self._encoder.shape), *widths]
        layers: list[nn.Module] = [] if len(self._encoder.shape) == 1 else [_Rows()]
        for before, after in pairwise(sizes):
            layers += [nn.Linear(before, after), self._options["activation_fn"]()]
        return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))

    def _check_network(self, network: nn.Module, role: str, *shapes: tuple[int, ...]) -> None:
        """`shapes` are those that the output for one observation may have."""
        batch = emery.zeros(2, *self._encoder.shape, dtype=self._dtype)
        try:
            with emery.no_grad():
                output = network.eval()(batch)
        except (RuntimeError, ValueError) as error:
            raise ValueError(
                f"{self._name}: the {role} must take a batch of shape {tuple(batch.shape)}, but "
                f"fails: {error}"
            ) from error
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if found not in [(2, *shape) for shape in shapes]:
            raise ValueError(
                f"{self._name}: for a batch of shape {tuple(batch.shape)}, the {role} must "
                f"give shape {(2, *shapes[0])}, but gives {found}"
            )

    def _as_input(self, observations: Array) -> Tensor:
        tensor = emery.from_numpy(observations)
        if not self._converts_inputs:
            return tensor
        tensor = tensor.to(self._dtype)
        return tensor / 255 if self._scales_images else tensor

    def _set_learning_rate(self, environments: Environments) -> None:
        rate = self._scheduled("learning_rate", environments)
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    @contextlib.contextmanager
    def _updating(self) -> Iterator[None]:
        self.policy.train()
        try:
            with emery.enable_grad():
                yield
        finally:
            self.policy.eval()

    def _descend(self, loss: Tensor, environments: Environments) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, self.max_grad_norm).item()
        if not math.isfinite(norm):
            raise FloatingPointError(
                f"{self._name}: the gradient's norm is {norm} at step {environments.steps}; the "
                "learning rate is probably too high, or the observations or rewards huge"
            )
        self.optimizer.step()
        self.num_updates += 1

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            "policy": self.policy.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "num_updates": self.num_updates,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.policy.load_state_dict(state["policy"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.num_updates = int(state["num_updates"])


class _Rows(nn.Module):
    """Unlike Flatten, it also takes a batch of scalars."""

    def forward(self, input: Tensor) -> Tensor:
        return input.reshape(len(input), -1)
