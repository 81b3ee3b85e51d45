"""Writes files so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place if the block ends without an error."""
    if _is_stream(path):
        with open(path, "wb") as file:
            yield file
        return
    with _draft(path) as (file, target):
        yield file
        file.flush()
        os.fsync(file.fileno())
        os.replace(file.name, target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the OSError that `replacing(path)` would raise later."""
    if not _is_stream(path):
        with _draft(path):
            pass


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device is written to, never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextlib.contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, Path]]:
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = target.with_name(f".emery-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file, target
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
