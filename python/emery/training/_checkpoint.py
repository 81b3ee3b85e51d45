"""The file from which an interrupted run resumes."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn

import emery
from emery import Tensor, nn
from emery._files import check_writable
from emery._parameters import BOOLEAN, check_argument, integer
from emery.serialization import blaming, find_pickled, load_state
from emery.training._randomness import Randomness, parts_of
from emery.training._settings import Settings, describe_fit, differences

if TYPE_CHECKING:
    from emery.training._trainer import Trainer

_FORMAT = "emery.training.Trainer checkpoint 1"
_COUNTERS = "step", "stale_epochs", "_least_cost", "_epoch_loss", "_is_finished", "_best_weights"
_FUNCTION = "<a function, which the program supplies>"


class Checkpoint:
    """Everything that the rest of a run depends on, at `path`. Only rank 0 opens the file."""

    def __init__(
        self, path: str | os.PathLike[str], trainer: Trainer, parts: Settings, *data: Any
    ) -> None:
        if any(part.get("persistent_workers") for part in parts_of(data)):
            raise ValueError(
                "Trainer: a checkpoint cannot hold the random state of persistent workers; "
                "give the DataLoader persistent_workers=False"
            )
        self._path, self._trainer = path, trainer
        self._world = trainer._team.world if trainer._team else None
        self.randomness = Randomness(*data)
        self._settings = {
            **describe_fit(trainer, *data),
            **parts,
            "the number of random generators": str(len(self.randomness)),
        }

    def resume(self) -> bool:
        """Puts the trainer where the file left off, if there is one. Fails now if saving would."""
        world, purpose = self._world, "Trainer's reading of its checkpoint"
        state = world.run_on_first(purpose, self._open) if world else self._open()
        if state is None:
            return False
        with self._blaming():
            self._restore(state)
        return True

    def _restore(self, state: dict[str, Any]) -> None:
        world, trainer = self._world, self._trainer
        for name, part in self._parts().items():
            part.load_state_dict(_with_functions(state[name], part.state_dict()))
        for weight, saved in zip(self._loose_weights(), state["loose_weights"], strict=True):
            weight.detach().copy_(saved)
        of_ranks = [state["randomness"], *state.get("randomness_of_other_ranks", ())]
        self.randomness.load_state_dict(
            of_ranks[world.rank() if world and len(of_ranks) == world.size() else 0]
        )
        for name in _COUNTERS:
            setattr(trainer, name, state["counters"][name])
        trainer.history.update(state["history"])
        trainer.history.best_epoch = state["best_epoch"]

    def save(self) -> None:
        world, purpose = self._world, "Trainer's writing of its checkpoint"
        own = self.randomness.state_dict()
        if world is None:
            return self._write(own)
        of_ranks = world.gather_objects(purpose, own)
        world.run_on_first(purpose, lambda: self._write(*of_ranks))

    def _write(self, first: dict[str, Any], *others: dict[str, Any]) -> None:
        randomness = {"randomness": first, "randomness_of_other_ranks": list(others)}
        emery.save(self._state() | randomness, self._path)

    def _open(self) -> dict[str, Any] | None:
        if not os.path.exists(self._path):
            check_writable(self._path)
            self._state()
            return None
        state = self._read()
        if not state["counters"]["_is_finished"]:
            check_writable(self._path)
        return state

    def _state(self) -> dict[str, Any]:
        trainer = self._trainer
        state = {
            "format": _FORMAT,
            "settings": self._settings,
            **{name: _without_functions(part.state_dict()) for name, part in self._parts().items()},
            "loose_weights": [weight.detach() for weight in self._loose_weights()],
            "counters": {name: getattr(trainer, name) for name in _COUNTERS},
            "history": dict(trainer.history),
            "best_epoch": trainer.history.best_epoch,
        }
        if pickled := find_pickled(state):
            raise TypeError(
                f"Trainer: a checkpoint holds tensors and plain values, but {pickled[0]} is a "
                f"{type(pickled[1]).__name__}; convert it in state_dict and load_state_dict"
            )
        return state

    def _parts(self) -> dict[str, Any]:
        trainer = self._trainer
        parts = {"model": trainer.model, "optimizer": trainer.optimizer}
        if isinstance(trainer.loss, nn.Module):
            parts["loss"] = trainer.loss
        return parts if trainer.scheduler is None else {**parts, "scheduler": trainer.scheduler}

    def _loose_weights(self) -> list[Tensor]:
        """What the optimizer trains outside the model, such as a loss's temperature."""
        held = set(map(id, self._trainer.model.parameters()))
        return [weight for weight in self._trainer._weights() if id(weight) not in held]

    def _read(self) -> dict[str, Any]:
        try:
            state = load_state(self._path)
        except ValueError as error:
            self._refuse(f"cannot be read as a checkpoint ({error})")
        if not isinstance(state, dict) or str(state.get("format")) != _FORMAT:
            self._refuse("is not a checkpoint of this Trainer")
        with self._blaming():
            found = differences(state["settings"], self._settings)
            check_argument("Trainer", "step", state["counters"]["step"], integer(0))
            check_argument("Trainer", "finished", state["counters"]["_is_finished"], BOOLEAN)
        if found:
            self._refuse(f"belongs to another run: {found:.1000}")
        return state

    def _blaming(self) -> AbstractContextManager[None]:
        return blaming(f"Trainer: {os.fspath(self._path)} cannot be resumed")

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(
            f"Trainer: {os.fspath(self._path)} {reason}. It is unchanged; "
            "to start afresh, delete it or give another checkpoint path"
        )


def _without_functions(value: Any) -> Any:
    """Schedulers keep functions and named tuples in their state, which would need pickle."""
    if isinstance(value, dict) and not isinstance(value, Counter):
        return {key: _without_functions(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_without_functions, value))
    return _FUNCTION if callable(value) else value


def _with_functions(saved: Any, present: Any) -> Any:
    """The inverse, given the state of an object that was built in the same way."""
    if type(saved) is dict and isinstance(present, dict):
        return {key: _with_functions(item, present.get(key)) for key, item in saved.items()}
    if isinstance(saved, list | tuple) and isinstance(present, list | tuple):
        if len(saved) != len(present):
            return saved
        return getattr(present, "_make", type(saved))(map(_with_functions, saved, present))
    return present if isinstance(saved, str) and saved == _FUNCTION else saved
