"""Python's own module, under PyTorch's name. Tensors travel between processes as copies."""

from multiprocessing import *  # noqa: F403
