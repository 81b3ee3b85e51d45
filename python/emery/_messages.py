"""Remarks on standard error, which must never cost the user a result."""

import contextlib
import sys


def tell(line: str) -> None:
    """Print a line on standard error, unless that is closed or full."""
    if sys.stderr is not None:  # `print` would fall back on standard output.
        with contextlib.suppress(OSError):
            print(line, file=sys.stderr)
