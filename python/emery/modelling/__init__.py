"""From data to a tested model in one call. The `emery` command is a thin layer over this."""

from typing import TYPE_CHECKING

from emery._lazy import lazy_attributes

if TYPE_CHECKING:
    from emery.modelling._clusters import Clustering, cluster
    from emery.modelling._cycle import predict, train
    from emery.modelling._folder_model import FolderModel
    from emery.modelling._network_cycle import score
    from emery.modelling._page import write_report
    from emery.modelling._predictor import Predictor
    from emery.modelling._report import Report
    from emery.modelling._sources import Examples, read_examples
    from emery.modelling._table_model import TableModel
else:
    __getattr__, __dir__ = lazy_attributes(
        __name__,
        Clustering="emery.modelling._clusters",
        Examples="emery.modelling._sources",
        FolderModel="emery.modelling._folder_model",
        Predictor="emery.modelling._predictor",
        Report="emery.modelling._report",
        TableModel="emery.modelling._table_model",
        cluster="emery.modelling._clusters",
        predict="emery.modelling._cycle",
        read_examples="emery.modelling._sources",
        score="emery.modelling._network_cycle",
        train="emery.modelling._cycle",
        write_report="emery.modelling._page",
    )

__all__ = [
    "Clustering",
    "Examples",
    "FolderModel",
    "Predictor",
    "Report",
    "TableModel",
    "cluster",
    "predict",
    "read_examples",
    "score",
    "train",
    "write_report",
]
