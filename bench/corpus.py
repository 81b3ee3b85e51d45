"""The text that `--corpus` names. Inputs reach the sides as arrays, so it travels as bytes."""

from argparse import Namespace

import numpy as np

from bench.workload import Arrays, UnavailableError


def read_corpus(options: Namespace) -> Arrays:
    """A workload's `inputs`."""
    if options.corpus is None:
        raise UnavailableError("it needs a text; pass --corpus FILE")
    try:
        text = options.corpus.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UnavailableError(f"cannot read {options.corpus}: {error}") from None
    if not text.strip():
        raise UnavailableError(f"{options.corpus} holds no text")
    return {"corpus": np.frombuffer(text.encode(), np.uint8)}


def documents(inputs: Arrays) -> list[str]:
    """The lines of the corpus that are not blank."""
    return [line for line in inputs["corpus"].tobytes().decode().split("\n") if line.strip()]
