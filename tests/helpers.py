import io
import os
import subprocess
import sys
import textwrap
from unittest import mock

import numpy as np

import emery


def run_python(code, timeout=120, **environment):
    """Runs `code` in a fresh interpreter, and returns what it printed."""
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()


def unaligned(array):
    """A read-only copy that starts at an odd address."""
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def dumps(value):
    file = io.BytesIO()
    emery.save(value, file)
    return file.getvalue()


def loads(content, **options):
    return emery.load(io.BytesIO(content), **options)


def round_trip(value, **options):
    return loads(dumps(value), **options)


def load_damaged(value):
    """Loads a file that holds `value` as data, although `save` would not store it so."""
    with mock.patch("emery.serialization._encoder._loads_as_data", return_value=True):
        content = dumps(value)
    return loads(content)
