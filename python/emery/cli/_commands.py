"""One function for each command. Its docstring is its help."""

from __future__ import annotations

import json
import platform
from argparse import Namespace

import emery
from emery import _core
from emery._messages import tell
from emery.cli._printing import format_report, words


def train(arguments: Namespace) -> None:
    """Train a classifier, and report its test scores beside a baseline."""
    from emery import modelling

    report, _ = modelling.train(
        arguments.data,
        arguments.model,
        epochs=arguments.epochs,
        seed=arguments.seed,
        output=arguments.output,
        progress=True,
    )
    if arguments.json:
        print(json.dumps(report.summary()))
        return
    print(format_report(report))
    if arguments.output is not None:
        print(f"Saved the model to {arguments.output}")


def predict(arguments: Namespace) -> None:
    """Print a saved model's label for each example, one to a line."""
    from emery import modelling

    labels, scores = modelling.predict(arguments.file, arguments.data)
    if arguments.json:
        print(json.dumps({"predictions": labels.tolist(), "scores": scores}))
        return
    print("\n".join(map(str, labels.tolist())), flush=True)
    if scores:
        tell(f"accuracy {scores['accuracy']:.4f} on {len(labels):,} examples")


def info(arguments: Namespace) -> None:
    """Show the version, the instruction set and the number of threads."""
    facts = {
        "version": emery.__version__,
        "python": platform.python_version(),
        "instruction_set": _core.active_isa(),
        "best_supported": _core.best_supported_isa(),
        "threads": emery.get_num_threads(),
    }
    lines = (f"{words(name):<17}{value}" for name, value in facts.items())
    print(json.dumps(facts) if arguments.json else "\n".join(lines))
