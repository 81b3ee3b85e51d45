"""Why some rows are slower than PyTorch's, by how their names begin."""

_LAYOUT = (
    "PyTorch is given channels-last images and moves whole vectors of channels, "
    "while Emery's rows must be transposed or permuted"
)
CAUSES = {
    "MaxPool": _LAYOUT,
}


def cause_of(name: str) -> str:
    return next((cause for start, cause in CAUSES.items() if name.startswith(start)), "Not known")
