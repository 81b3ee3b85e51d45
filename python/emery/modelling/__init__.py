"""From data to a tested model in one call. The `emery` command is a thin layer over this."""

from emery.modelling._clusters import Clustering, cluster
from emery.modelling._cycle import predict, score, train
from emery.modelling._folder_model import FolderModel
from emery.modelling._page import write_report
from emery.modelling._predictor import Predictor
from emery.modelling._report import Report
from emery.modelling._sources import Examples, read_examples
from emery.modelling._table_model import TableModel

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
