"""Agents as plain data, in Emery's file format."""

from __future__ import annotations

import dataclasses
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

import numpy as np

import emery
from emery import nn, optim
from emery.nn._allowance import allowing_weights
from emery.rl._spaces import Space, describe, rebuild
from emery.serialization import File, blaming, load_state

if TYPE_CHECKING:
    from emery.rl._agent import Agent

A = TypeVar("A", bound="Agent")

# A file names a class only from among these.
_HOMES = {"nn": (nn, nn.Module), "optim": (optim, optim.Optimizer)}
_CLASS, _CODE = "emery.class", "emery.code"


class Spaces(NamedTuple):
    """Stands in for the environment of an agent that is being loaded."""

    observations: Space
    actions: Space


class NotSavedError(ValueError):
    """A setting was code, and `load` was not given it again."""


@dataclasses.dataclass
class _NotSaved:
    """Stands in for code. An agent can act without its schedules, so only a call is an error."""

    who: str
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotSavedError(
            f"{self.who}: {self.name} held code of your own, which is not saved; "
            f"give it again, as in {self.who}.load(path, {self.name}=...)"
        )


def save(agent: Agent, path: File) -> None:
    names = [field.name for field in dataclasses.fields(agent)]  # type: ignore[arg-type]
    settings = {name: getattr(agent, name) for name in names if name not in ("env", "device")}
    if "policy" in settings:
        given = vars(agent)["_given_policy"]
        settings["policy"] = given if isinstance(given, str) else {_CODE: True}
    saved = {
        "agent": _kind(type(agent)),
        "settings": _without_code(settings),
        "spaces": [describe(agent.observation_space), describe(agent.action_space)],
        "state": agent._state(),
    }
    if isinstance(path, str | os.PathLike):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    emery.save(saved, path)


def load(cls: type[A], path: File, env: Any, replaced: dict[str, Any]) -> A:
    who = cls.__name__
    try:
        saved = load_state(path)
    except ValueError:
        if not zipfile.is_zipfile(path):
            raise
        raise ValueError(
            f"{who}.load: {path} is a zip archive, as Stable-Baselines3 writes; Emery reads only "
            "the agents that it saved"
        ) from None
    found = saved.get("agent") if isinstance(saved, dict) else None
    if not isinstance(found, str) or found != _kind(cls):
        held = f"a {found:.40} agent" if isinstance(found, str) else "no agent"
        raise ValueError(f"{who}.load: {path} holds {held}")
    fault = f"does not suit {sorted(replaced)}" if replaced else "is damaged"
    with blaming(f"{who}.load: {path} {fault}", NotSavedError):
        settings = {key: _with_code(value, who, key) for key, value in saved["settings"].items()}
        if (log := settings.get("tensorboard_log")) and not _is_below_here(log):
            settings["tensorboard_log"] = None
        settings |= replaced
        if isinstance(policy := settings.get("policy"), _NotSaved):
            policy()
        state = saved["state"]
        learned = state["policy"].values() if "policy" in state else [state["q_table"]]
        with allowing_weights(list(map(emery.as_tensor, learned))):
            agent = cls(**settings | {"env": Spaces(*map(rebuild, saved["spaces"]))})
        agent._restore(state)
    if "seed" in replaced:
        agent._random = np.random.default_rng(agent.seed)
    if env is not None:
        agent.set_env(env)
    return agent


def _is_below_here(folder: str) -> bool:
    """A file does not get to choose any other place in which folders are made."""
    return Path(folder).resolve().is_relative_to(Path.cwd().resolve())


def _kind(cls: type) -> str:
    """The name of Emery's class, also for a user's subclass of it."""
    return next(base.__name__ for base in cls.__mro__ if base.__module__.startswith("emery.rl"))


def _without_code(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_code(each) for key, each in value.items()}
    if not callable(value):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    for name, (home, _) in _HOMES.items():
        if getattr(home, attribute := getattr(value, "__name__", ""), None) is value:
            return {_CLASS: f"{name}.{attribute}"}
    return {_CODE: True}


def _with_code(value: Any, who: str, setting: str) -> Any:
    if not isinstance(value, dict):
        return value
    if _CODE in value:
        return _NotSaved(who, setting)
    if _CLASS not in value:
        return {key: _with_code(each, who, setting) for key, each in value.items()}
    name, _, attribute = value[_CLASS].partition(".")
    home, base = _HOMES[name]
    if not issubclass(found := getattr(home, attribute), base):
        raise ValueError(f"it names the class {value[_CLASS]!r}")
    return found
