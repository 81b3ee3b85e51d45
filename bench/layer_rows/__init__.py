"""The rows of `python -m bench.layer_table`."""

from bench.layer_rows import images, sequences, support, vectors

ROWS = [*images.ROWS, *vectors.ROWS, *sequences.ROWS, *support.ROWS]
