"""What random forests and isolation forests share: a list of trees that can be extended."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from emery import _sklearn
from emery._inputs import check_column_count
from emery._messages import tell
from emery._parameters import BOOLEAN, N_JOBS, SEED, VERBOSE, Seed, integer, make_random_state
from emery.tree._base import TreeModel

MEMBER_RULES = {
    "n_estimators": integer(1),
    "bootstrap": BOOLEAN,
    "n_jobs": N_JOBS,
    "random_state": SEED,
    "verbose": VERBOSE,
    "warm_start": BOOLEAN,
}


class Members(TreeModel):
    """An ensemble that is also the sequence of its `estimators_`."""

    n_estimators: int
    bootstrap: bool
    random_state: Seed
    verbose: int
    warm_start: bool
    estimators_: list[Any]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _plan_members(self, features: int) -> tuple[list[Any], list[int]]:
        """The trees that a warm start keeps, and a seed for each one that is still to grow."""
        kept = self.estimators_ if self.warm_start and self.__sklearn_is_fitted__() else []
        if kept:
            check_column_count(self._name, self.n_features_in_, features)
        if len(kept) >= self.n_estimators:
            message = f"{self._name}: with warm_start, n_estimators must exceed the {len(kept)} "
            message += f"trees so far, but is {self.n_estimators}"
            if len(kept) > self.n_estimators:
                raise ValueError(message)
            _sklearn.warn(UserWarning, message)
        if self.verbose:
            tell(f"{self._name}: growing {self.n_estimators - len(kept)} trees")
        seeds = make_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        return kept, seeds[len(kept) :].tolist()
