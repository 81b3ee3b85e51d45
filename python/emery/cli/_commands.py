"""One function for each command. Its docstring is its help."""

from __future__ import annotations

import json
import platform
from argparse import Namespace
from typing import TYPE_CHECKING

import emery
from emery import _core
from emery._messages import tell

if TYPE_CHECKING:
    from emery.modelling import Report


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
    _print_report(report)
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
    lines = (f"{_words(name):<17}{value}" for name, value in facts.items())
    print(json.dumps(facts) if arguments.json else "\n".join(lines))


def _print_report(report: Report) -> None:
    print(
        f"{report.model.upper()} for {len(report.classes)} classes, "
        f"with the weights of epoch {report.best_epoch} of {report.epochs} (seed {report.seed})\n"
    )
    print(f"{'':<10}{'rows':>10}", *(f"{_words(name):>10}" for name in report.test), sep="  ")
    for part, rows in {**report.rows, "baseline": report.rows["test"]}.items():
        scores = getattr(report, part).items()
        cells = (f"{value:>{max(10, len(name))}.4f}" for name, value in scores)
        print(f"{part:<10}{rows:>10,}", *cells, sep="  ")
    origin = "the data's own test set" if report.official_test else "drawn from the data at random"
    print(f"\nThe test rows are {origin}.")
    print("The baseline answers them with the commonest training class.")


def _words(name: str) -> str:
    return name.replace("_", " ")
