import os
import subprocess
import sys
import textwrap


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
