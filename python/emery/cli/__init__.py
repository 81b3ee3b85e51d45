"""The `emery` command: arguments and printing, over `emery.modelling`."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Sequence

from emery._messages import tell
from emery.cli._arguments import UsageError, make_parser

__all__ = ["main"]

_KILLED_BY = 128  # Shells report a death by a signal as this plus its number.
INTERRUPTED = _KILLED_BY + signal.SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. Any failure is one line on standard error."""
    try:
        with contextlib.suppress(SystemExit):  # After --help or --version.
            arguments = make_parser().parse_args(argv)
            arguments.run(arguments)
        print(end="", flush=True)
    except UsageError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        return _fail("the output was closed before its end", _KILLED_BY + signal.SIGPIPE)
    except OSError as error:
        named = error.filename is not None
        return _fail(f"'{error.filename}': {error.strerror}" if named else str(error), 1)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(str(error) or type(error).__name__, 1)
    finally:
        _flush_streams()
    return 0


def _fail(message: str, status: int) -> int:
    tell(" ".join(["emery:", *message.split()]))
    return status


def _flush_streams() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and print a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
