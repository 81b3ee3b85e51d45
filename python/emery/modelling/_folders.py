"""The cycle for a folder with one subfolder of images, recordings or texts for each class."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._parameters import NONE, above, check_argument, check_parameters, integer, one_of
from emery.modelling import _media
from emery.modelling._folder_model import TASK, TEXT_COLUMN, FolderModel, read_pictures, read_texts
from emery.modelling._listing import Listing, first_few, list_classes
from emery.modelling._predictor import Predictor
from emery.modelling._report import Outcomes, Report
from emery.modelling._scores import choose_labels, make_report
from emery.modelling._sources import Source
from emery.modelling._table_cycle import Problem, doubts, solve, split
from emery.modelling._table_model import TableModel
from emery.modelling._tables import TableOptions

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TEXT_OPTIONS = {"encoding", "time_limit"}


def train_folder(
    root: Source,
    model: str | None,
    options: Mapping[str, Any],
    epochs: int | None,
    seed: int,
    progress: bool,
) -> tuple[Report, FolderModel]:
    """`train` for a folder. Of a table's `options`, texts take the encoding and the time limit."""
    check_argument("train", "seed", seed, integer(0))
    listing = list_classes(root)
    given, is_text = {*options, *["epochs"] * (epochs is not None)}, listing.kind == "texts"
    if unsuited := sorted(given - (_TEXT_OPTIONS if is_text else {"epochs"})):
        raise ValueError(f"train: a folder of {listing.kind} takes no {' or '.join(unsuited)}")
    if is_text:
        report, trained = _train_on_texts(listing, model, TableOptions(**options), seed, progress)
    else:
        predictor = Predictor(model, epochs=epochs, seed=seed, progress=progress)
        report, trained = _train_on_pictures(listing, predictor)
    (_, most), *_, (rarest, fewest) = Counter(listing.labels).most_common()
    sizes = f"{most:,} each" if most == fewest else f"from {fewest:,} ({rarest}) to {most:,}"
    found = f"Found {len(listing.paths):,} {listing.kind}; the classes have {sizes}."
    return report._replace(notes=[found, *listing.notes, *report.notes]), trained


def _train_on_pictures(listing: Listing, predictor: Predictor) -> tuple[Report, FolderModel]:
    check_parameters(predictor, predictor._rules)
    kind, paths, labels = listing.kind, listing.paths, np.array(listing.labels)
    units, notes = _find_copies(listing, _media.read_each(_digest, paths))
    rows = split(units, labels, predictor.seed)
    known = [paths[row] for row in rows["train"]]
    model = FolderModel(kind, predictor)
    if kind == "images":
        channels, height, width = shape = _media.choose_image_shape(known)
        colour = "grey" if channels == 1 else "colour"
        notes.append(f"Images are brought to {width} x {height} pixels, in {colour}.")
    else:
        shape, model.rate = (1, _media.BANDS, _media.FRAMES), _media.choose_rate(known)
        notes.append(
            f"Recordings are brought to one channel at {model.rate:,} Hz and to one loudness, "
            f"and then to {_media.BANDS} log-mel bands by {_media.FRAMES} steps."
        )
    pictures = read_pictures(kind, paths, shape, model.rate)
    taught = rows["validation"][np.isin(labels[rows["validation"]], labels[rows["train"]])]
    validation = (pictures[taught], labels[taught]) if len(taught) else None
    predictor.fit(pictures[rows["train"]], labels[rows["train"]], validation)

    def answer(chosen: NDArray[np.intp]) -> Outcomes:
        shares, classes = predictor.predict_proba(pictures[chosen]), predictor.classes_
        return Outcomes(labels[chosen], choose_labels(TASK, shares, classes), shares, classes)

    outcomes = {name: answer(chosen) for name, chosen in rows.items()}
    network = type(predictor.network_).__name__.lower()
    report = make_report(TASK, network, outcomes, predictor.seed, units[rows["test"]])
    epochs = len(predictor.history_["loss"])
    return report._replace(
        diagnosis=_allow_for_early_stop(report.diagnosis, predictor.best_epoch_, epochs),
        epochs=epochs,
        best_epoch=predictor.best_epoch_,
        history=predictor.history_,
        notes=notes,
        warnings=doubts(report, labels, units[rows["test"]]),
        test_rows=rows["test"].tolist(),
    ), model


def _allow_for_early_stop(diagnosis: dict[str, str], kept: int, epochs: int) -> dict[str, str]:
    """Early weights score poorly on their training rows, but were kept since later ones overfit."""
    if diagnosis["verdict"] != "underfitting" or 2 * kept > epochs:
        return diagnosis
    remedy = f"the validation loss was lowest at epoch {kept} of {epochs}, so use more data"
    return {"verdict": "overfitting", "remedy": remedy}


def _train_on_texts(
    listing: Listing, model: str | None, options: TableOptions, seed: int, progress: bool
) -> tuple[Report, FolderModel]:
    from emery.tables import Column, Schema

    models = NONE | one_of("linear", "boosting", "forest")
    check_argument("train", "model for texts", model, models)
    check_argument("train", "time_limit", options.time_limit, above(0))
    schema, texts = (
        Schema((Column(TEXT_COLUMN, "text"),)),
        read_texts(listing.paths, options.encoding),
    )
    units, notes = _find_copies(listing, texts[TEXT_COLUMN].tolist())
    typed = schema.parse(texts)
    if typed[TEXT_COLUMN].isna().all():
        raise ValueError(f"train: the texts are all empty: {first_few(listing.paths)}")
    problem = Problem(typed, {TEXT_COLUMN: "text"}, np.array(listing.labels), TASK, units)
    report, fitted = solve(problem, model, seconds=options.time_limit, seed=seed, progress=progress)
    notes.append(f"Texts are read as {options.encoding}, and their terms weighted by TF-IDF.")
    classifier = TableModel(schema, [TEXT_COLUMN], *fitted)
    trained = FolderModel("texts", classifier, encoding=options.encoding)
    return report._replace(notes=[*notes, *report.notes]), trained


def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _find_copies(
    listing: Listing, contents: Sequence[Hashable]
) -> tuple[NDArray[np.intp], list[str]]:
    """One number for the files that have the same content, and notes about them."""
    first: dict[Hashable, int] = {}
    originals = [first.setdefault(content, row) for row, content in enumerate(contents)]
    _, paths, labels, _ = listing
    notes = []
    if copies := len(paths) - len(first):
        notes.append(f"Files that repeat another, and stay on its side of the split: {copies:,}.")
    if clashes := [
        f"{paths[original]} and {paths[row]}"
        for row, original in enumerate(originals)
        if labels[row] != labels[original]
    ]:
        notes.append(f"Identical files are in different classes: {first_few(clashes, '; ')}")
    return np.unique(originals, return_inverse=True)[1], notes
