"""PyTorch's activation checkpointing, which changes the memory used and never the result."""

from collections.abc import Callable
from typing import Any


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Calls `function`. Its intermediate results are kept as usual, so no memory is saved."""
    return function(*args, **kwargs)
