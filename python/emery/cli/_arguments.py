from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import NoReturn

import emery
from emery._parameters import integer
from emery.cli import _commands, _table_options


class UsageError(Exception):
    """The command line makes no sense."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="emery", description="Train a model on your data, and predict with it.")
    parser.add_argument("--version", action="version", version=f"emery {emery.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        command = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        return command

    train = add(_commands.train)
    train.add_argument(
        "data", metavar="DATA", help="a table (CSV, TSV, Parquet, xlsx), a folder, digits or iris"
    )
    train.add_argument(
        "--model",
        choices=["linear", "boosting", "forest", "ordinal", "mlp", "cnn"],
        help="default: a comparison of the first four for a table, and cnn for images",
    )
    train.add_argument(
        "--epochs", type=_whole_number(1), metavar="N", help="default: fewer for more data"
    )
    train.add_argument("-o", "--output", metavar="FILE", help="save the model here")
    train.add_argument("--report", metavar="FILE.html", help="write a page of tables and plots")
    _table_options.add_modelling(train)
    _table_options.add_typing(_table_options.add_reading(train))

    predict = add(_commands.predict)
    predict.add_argument("file", metavar="FILE", help="a model saved by emery train -o")
    predict.add_argument("data", metavar="DATA", help="data of the kind that it was trained on")
    predict.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write the predictions to this .csv, .tsv, .xlsx or .parquet",
    )
    _table_options.add_reading(predict)

    cluster = add(_commands.cluster)
    cluster.add_argument("data", metavar="FILE", help="a table (CSV, TSV, Parquet, xlsx)")
    cluster.add_argument(
        "-k", type=_whole_number(2), help="the number of clusters; default: the best of 2 to 10"
    )
    cluster.add_argument("-o", "--output", metavar="OUT", help="write each row with its cluster")
    for command in train, cluster:
        command.add_argument(
            "--seed", type=_whole_number(0), default=0, metavar="N", help="default: %(default)s"
        )
    _table_options.add_typing(_table_options.add_reading(cluster))

    add(_commands.info)
    return parser


def _whole_number(least: int) -> Callable[[str], int]:
    rule = integer(least)

    def parse(text: str) -> int:
        if not (text.isdecimal() and rule.accepts(int(text))):
            raise argparse.ArgumentTypeError(f"must be {rule.description}, but is {text!r}")
        return int(text)

    return parse
