"""Remarks and progress bars on standard error, which must never cost the user a result."""

import contextlib
import sys
from typing import Any


def tell(line: str) -> None:
    """Print a line on standard error, unless that is closed or full."""
    if sys.stderr is not None:  # `print` would fall back on standard output.
        with contextlib.suppress(OSError):
            print(line, file=sys.stderr)


def is_terminal() -> bool:
    """Whether standard error can show a bar."""
    return sys.stderr is not None and sys.stderr.isatty()


def progress_bar(*args: Any, **options: Any) -> Any:
    """A tqdm bar. tqdm is imported only when one is shown."""
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    return tqdm(*args, **options)
