"""One function for each command. Its docstring is its help."""

from __future__ import annotations

import json
import platform
import sys
from argparse import Namespace

import emery
from emery import _core
from emery._messages import tell
from emery.cli._printing import format_clustering, format_report, words
from emery.cli._table_options import given_options


def train(arguments: Namespace) -> None:
    """Train a model, and report its test scores beside a baseline."""
    from emery import modelling

    report, _ = modelling.train(
        arguments.data,
        arguments.model,
        epochs=arguments.epochs,
        seed=arguments.seed,
        output=arguments.output,
        report=arguments.report,
        progress=True,
        **given_options(arguments),
    )
    if arguments.json:
        print(json.dumps(report.summary()))
        return
    print(format_report(report))
    if arguments.output is not None:
        print(f"Saved the model to {arguments.output}")
    if arguments.report is not None:
        print(f"Wrote the report to {arguments.report}")


def predict(arguments: Namespace) -> None:
    """Give a saved model's prediction for each row or example, in order."""
    from emery import modelling

    found, scores = modelling.predict(
        arguments.file, arguments.data, output=arguments.output, **given_options(arguments)
    )
    is_table = hasattr(found, "columns")
    if arguments.json:
        if is_table:
            columns = found.astype(object).where(found.notna(), None).to_dict("list")
        else:
            columns = {"prediction": found.tolist()}
        print(json.dumps({"predictions": columns.pop("prediction"), **columns, "scores": scores}))
        return
    if arguments.output is not None:
        print(f"Wrote {len(found):,} predictions to {arguments.output}")
    elif is_table:
        from emery.tables import write_table

        write_table(found, sys.stdout.buffer)
    else:
        print("\n".join(map(str, found.tolist())))
    print(end="", flush=True)
    if scores:
        figures = ", ".join(f"{words(name)} {value:.4f}" for name, value in scores.items())
        tell(f"{figures} on the examples whose truth is given")


def cluster(arguments: Namespace) -> None:
    """Group the rows of a table without labels, and describe each group."""
    from emery import modelling

    found = modelling.cluster(
        arguments.data,
        arguments.k,
        seed=arguments.seed,
        output=arguments.output,
        **given_options(arguments),
    )
    if arguments.json:
        print(json.dumps(found.summary()))
        return
    print(format_clustering(found))
    if arguments.output is not None:
        print(f"\nWrote {len(found.labels):,} rows with their clusters to {arguments.output}")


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
