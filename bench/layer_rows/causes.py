"""Why some rows are slower than PyTorch's, by how their names begin."""

_LAYOUT = "PyTorch's channels-last images need no rearranging, while Emery {}"
CAUSES = {
    ("MaxPool1d",): "Emery transposes rows into lanes and back, which PyTorch need not",
    ("MaxPool2d(5",): "Emery's gradient visits each element of a window, and PyTorch's only one",
    ("MaxPool2d", "AvgPool2d", "AdaptiveMaxPool", "AdaptiveAvgPool"): _LAYOUT.format(
        "transposes planes into lanes"
    ),
    ("Upsample", "ReflectionPad", "ZeroPad", "PixelShuffle"): _LAYOUT.format(
        "builds short rows from shifted or permuted vectors"
    ),
    ("Conv2d", "ConvTranspose2d"): _LAYOUT.format("transposes around a shallow product"),
    ("PairwiseDistance",): "Composed of several passes",
}


def cause_of(name: str) -> str:
    return next((cause for starts, cause in CAUSES.items() if name.startswith(starts)), "Not known")
