"""Fetches publishers' files, when the user asks for it."""

from collections.abc import Iterable
from pathlib import Path

from emery._files import replacing
from emery._lazy import import_optional
from emery._messages import tell

_CHUNK_BYTES = 1 << 16


def fetch(who: str, urls: Iterable[str], checksum: str, path: Path) -> None:
    """Make `path` the file with this checksum, like "md5:d41d...", from the first URL to have it.

    A right file is kept. Whatever ends a download early, `path` is as it was and no part is left.
    """
    pooch = import_optional("pooch", f"{who}(download=True)")
    from requests import RequestException  # type: ignore[import-untyped, unused-ignore]

    algorithm, _, expected = checksum.partition(":")
    if path.is_file() and pooch.file_hash(path, algorithm) == expected:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        tell(f"Downloading {url}")
        try:
            # `pooch.retrieve` would do, but leaves a file that only its owner can read.
            with replacing(path) as file:
                pooch.HTTPDownloader(progressbar=True, chunk_size=_CHUNK_BYTES)(url, file, None)
                file.flush()
                if (found := pooch.file_hash(file.name, algorithm)) != expected:
                    raise ValueError(f"its {algorithm} checksum must be {expected}, but is {found}")
            return
        except (RequestException, ValueError) as error:
            failures.append(f"\n  {url}: {error}")
    raise RuntimeError(
        f"{who}: could not download {path.name}; if you can get it elsewhere, put it in "
        f"{path.parent}{''.join(failures)}"
    )
