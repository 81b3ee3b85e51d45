"""Reads the limits that Linux control groups, of version 1 or 2, put on this process."""

import contextlib
import os
from collections.abc import Iterator, Sequence


def read_limits(
    root: str, controller: str, version_1_files: Sequence[str], version_2_files: Sequence[str]
) -> Iterator[list[int]]:
    """The numbers in the files, for this process's group and each above it that sets a limit."""
    for line in _words(root, "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        mount = os.path.join(root, "sys/fs/cgroup", controller if controllers else "")
        files = version_1_files if controllers else version_2_files
        parts = group.strip("/").split("/")
        for depth in range(len(parts) + 1):
            words = [word for name in files for word in _words(mount, *parts[:depth], name)]
            if len(words) >= len(files) and all(map(str.isdigit, words)):
                yield [int(word) for word in words]


def _words(*path: str) -> list[str]:
    with contextlib.suppress(OSError), open(os.path.join(*path)) as file:
        return file.read().split()
    return []
