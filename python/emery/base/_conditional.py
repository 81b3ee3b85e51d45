from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _ConditionalMethod:
    def __init__(
        self, method: Callable[..., Any], check: Callable[[Any], object], hint: str
    ) -> None:
        self._method, self._check, self._hint = method, check, hint
        update_wrapper(cast(Any, self), method)

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is not None and not self._check(estimator):
            raise AttributeError(
                f"{type(estimator).__name__} has no {self._method.__name__} {self._hint}"
            )
        return self._method.__get__(estimator, owner)


def available_if(
    check: Callable[[Any], object], hint: str = "with these parameters"
) -> Callable[[F], F]:
    """Make a method exist, as `hasattr` sees it, only while `check(estimator)` is true."""

    def decorate(method: F) -> F:
        return cast(F, _ConditionalMethod(method, check, hint))

    return decorate
