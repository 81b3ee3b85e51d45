"""Reads archives. No path in an archive is ever written to, so none can lead out of a folder."""

import gzip
import io
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from emery._files import replacing
from emery._memory import check_fits

# Damage to a zip file's directory can pass for a bad offset, a bad name or a password.
_DAMAGE = (
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_CHUNK_BYTES = 1 << 16
BEST_GZIP_RATIO = 1032  # Deflate spends at least two bits on each 258 bytes.

Members = Iterator[tuple[str, int, IO[bytes]]]


def read_members(
    who: str, archive: Path, wanted: Callable[[PurePosixPath], bool]
) -> dict[PurePosixPath, bytes]:
    """The contents of the wanted regular files in a .zip or .tar.gz, by their paths in it."""
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    contents, total = {}, 0
    with open(archive, "rb") as file:
        try:
            for name, size, stream in members(file):
                if wanted(path := PurePosixPath(name)):
                    _check_claim(file, total := total + size)
                    check_fits(who, f"the contents of {archive}", total)
                    # Copying by chunks allocates what arrives, rather than what the header claims.
                    shutil.copyfileobj(stream, buffer := io.BytesIO(), _CHUNK_BYTES)
                    contents[path] = buffer.getvalue()
        except _DAMAGE as error:
            raise ValueError(
                f"{who}: {archive} is a truncated or damaged archive ({error!s:.200}); "
                "delete it and fetch it again"
            ) from None
    return contents


def read_named(who: str, archive: Path, names: Collection[str]) -> dict[str, bytes]:
    """The contents of the files with these names, in whichever folder of the archive they are."""
    members = read_members(who, archive, lambda path: path.name in names)
    contents = {path.name: data for path, data in members.items()}
    if missing := [name for name in names if name not in contents]:
        raise ValueError(f"{who}: {archive} has no {', '.join(missing)}")
    return contents


def unpack_named(who: str, archive: Path, names: Collection[str], folder: Path) -> None:
    """Write the files with these names directly into `folder`, once all have been read whole."""
    contents = read_named(who, archive, names)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        with replacing(folder / name) as file:
            file.write(contents[name])


def _check_claim(file: IO[bytes], size: int) -> None:
    """Sparse and overlapping members would unpack to any size, and a negative one never ends."""
    if not 0 <= size <= BEST_GZIP_RATIO * os.fstat(file.fileno()).st_size:
        raise ValueError(f"it claims {size:,} bytes, which it cannot hold")


def _zip_members(file: IO[bytes]) -> Members:
    with zipfile.ZipFile(file) as members:
        for member in members.infolist():
            if not member.is_dir():
                with members.open(member) as stream:
                    yield member.filename, member.file_size, stream


def _tar_members(file: IO[bytes]) -> Members:
    class Unzipped(gzip.GzipFile):
        def read(self, size: int | None = -1) -> bytes:
            """tarfile asks for a long name or a list of attributes whole, whatever its size."""
            _check_claim(file, size or 0)
            return super().read(size)

    with Unzipped(fileobj=file) as unzipped, tarfile.open(fileobj=unzipped, mode="r:") as members:
        for member in members:
            _check_claim(file, member.size)
            if member.isfile() and (stream := members.extractfile(member)):
                yield member.name, member.size, stream
        unzipped.seek(0, io.SEEK_END)  # The checksum is there, where tarfile never goes.
