from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._messages import tell
from emery._parameters import check_argument, integer, one_of
from emery.modelling import _media
from emery.modelling._listing import EXTENSIONS, list_inputs
from emery.modelling._predictor import Predictor
from emery.modelling._report import Outcomes, Scores
from emery.modelling._scores import choose_labels, score_outcomes
from emery.modelling._sources import Source
from emery.modelling._table_model import TableModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

TASK = "classification"
TEXT_COLUMN = "text"

_FILES_AT_ONCE = 4096


@dataclass(eq=False, repr=False)
class FolderModel:
    """What `train` makes of a folder: a classifier, with the way to prepare files for it.

    Attributes:
        kind: "images", "recordings" or "texts".
        classifier: A `TableModel` of one column for texts. Otherwise it is a `Predictor`, whose
            `input_shape_` is what pictures are brought to.
        rate: The samples per second that recordings are brought to.
        encoding: That of texts.

    >>> _, model = emery.modelling.train("pets")  # doctest: +SKIP
    >>> model.predict(["new/1.jpg", "new/2.png"]).tolist()  # doctest: +SKIP
    ['dog', 'cat']
    """

    kind: str
    classifier: Predictor | TableModel
    rate: int = _media.HIGHEST_RATE
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        check_argument("FolderModel", "kind", self.kind, one_of(*EXTENSIONS))
        rates = integer(_media.LOWEST_RATE, _media.HIGHEST_RATE)
        check_argument("FolderModel", "rate", self.rate, rates)
        needed = TableModel if self.kind == "texts" else Predictor
        if not isinstance(self.classifier, needed):
            raise ValueError(f"FolderModel: {self.kind} need a {needed.__name__} as classifier")

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def classes(self) -> NDArray[Any]:
        """The names of the subfolders that it was trained on."""
        model = self.classifier
        return np.asarray(model.classes if isinstance(model, TableModel) else model.classes_)

    def predict_proba(self, paths: Sequence[Source]) -> NDArray[np.float64]:
        """The probability of each of `classes` for each file, (files, classes)."""
        return self._probabilities(paths, self.encoding)

    def predict(self, paths: Sequence[Source]) -> NDArray[Any]:
        """The likeliest class of each file, (files,)."""
        return choose_labels(TASK, self.predict_proba(paths), self.classes)

    def apply(self, source: Source, *, encoding: str | None = None) -> tuple[Any, Scores | None]:
        """A DataFrame with a row for one file, or for each in a folder, and the scores.

        Those files are scored whose subfolder is named like a class, if there are any.
        """
        import pandas as pd

        _, paths, labels, notes = list_inputs(source, self.kind)
        for note in notes:
            tell(note)
        probabilities, classes = self._probabilities(paths, encoding or self.encoding), self.classes
        predicted = choose_labels(TASK, probabilities, classes)
        shares = pd.DataFrame(probabilities, columns=classes).add_prefix("probability_")
        table = pd.DataFrame({"file": paths, "prediction": predicted}).join(shares)
        if not (known := np.flatnonzero(np.isin(labels, classes))).size:
            return table, None
        if unscored := len(paths) - len(known):
            tell(f"Files left out of the scores, since their subfolder is no class: {unscored:,}")
        outcomes = Outcomes(np.array(labels), predicted, probabilities, classes)
        return table, score_outcomes(TASK, outcomes.take(known))

    def _probabilities(self, paths: Sequence[Source], encoding: str) -> NDArray[np.float64]:
        if isinstance(paths, str) or not len(paths):
            raise ValueError(f"FolderModel: needs a list of one or more paths, but got {paths!r}")
        names, model = list(map(str, paths)), self.classifier
        if isinstance(model, TableModel):
            return model.predict_proba(read_texts(names, encoding))
        batches = (names[i : i + _FILES_AT_ONCE] for i in range(0, len(names), _FILES_AT_ONCE))
        shape = model.input_shape_
        pictures = (read_pictures(self.kind, batch, shape, self.rate) for batch in batches)
        return np.concatenate([model.predict_proba(batch) for batch in pictures])


def read_pictures(kind: str, paths: Sequence[str], shape: Sequence[int], rate: int) -> NDArray[Any]:
    """Images or recordings, (files, channels, height, width)."""
    if kind == "images":
        return np.stack(_media.read_each(lambda path: _media.read_image(path, shape), paths))
    return np.stack(_media.read_each(lambda path: _media.read_recording(path, rate), paths))


def read_texts(paths: Sequence[str], encoding: str) -> Any:
    """A DataFrame of one column."""
    import pandas as pd

    texts = _media.read_each(lambda path: _media.read_text(path, encoding), paths)
    return pd.DataFrame({TEXT_COLUMN: texts})
