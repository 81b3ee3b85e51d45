from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._bunch import Bunch
from emery._lazy import import_optional
from emery._parameters import integer

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DATA = Path(__file__).with_name("data")


def load_iris(*, return_X_y: bool = False, as_frame: bool = False) -> Any:
    """Four measurements of 150 iris flowers, and their species. `DESCR` credits the source.

    Returns a Bunch with `data` (150, 4), `target` (150,), `feature_names` and `target_names`, or
    just `(data, target)` if `return_X_y`. With `as_frame` those two are pandas objects.

    >>> iris = load_iris()
    >>> iris.data[0].tolist(), str(iris.target_names[iris.target[0]])
    ([5.1, 3.5, 1.4, 0.2], 'setosa')
    """
    names = [f"{part} {size} (cm)" for part in ("sepal", "petal") for size in ("length", "width")]
    species = np.array(["setosa", "versicolor", "virginica"])
    bunch = _bundle("iris", *_read("iris"), names, as_frame, target_names=species)
    return (bunch.data, bunch.target) if return_X_y else bunch


def load_digits(*, n_class: int = 10, return_X_y: bool = False, as_frame: bool = False) -> Any:
    """1,797 handwritten digits of 8 x 8 pixels, valued 0 to 16. `DESCR` credits the source.

    Returns what `load_iris` does, with `images` (samples, 8, 8) besides. Only the digits below
    `n_class` are kept.

    >>> X, y = load_digits(n_class=2, return_X_y=True)
    >>> X.shape, y[:4].tolist()
    ((360, 64), [0, 1, 0, 1])
    """
    rule = integer(1, 10)
    if not rule.accepts(n_class):
        raise ValueError(f"load_digits: n_class must be {rule.description}, but is {n_class!r}")
    data, target = _read("digits")
    data, target = data[target < n_class], target[target < n_class]
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    extras = {"target_names": np.arange(10), "images": data.reshape(-1, 8, 8)}
    bunch = _bundle("digits", data, target, names, as_frame, **extras)
    return (bunch.data, bunch.target) if return_X_y else bunch


def _read(name: str) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    with np.load(_DATA / f"{name}.npz") as arrays:
        return arrays["data"].astype(np.float64), arrays["target"].astype(np.int64)


def _bundle(
    name: str, data: Any, target: Any, columns: list[str], as_frame: bool, **extras: Any
) -> Bunch:
    frame = None
    if as_frame:
        pandas = import_optional("pandas", f"load_{name}: as_frame")
        frame = pandas.DataFrame(data, columns=columns).assign(target=target)
        data, target = frame[columns], frame["target"]
    about = (_DATA / f"{name}.txt").read_text(encoding="utf-8")
    return Bunch(
        data=data, target=target, frame=frame, feature_names=columns, DESCR=about, **extras
    )
