"""Machine learning and deep learning for CPUs, under PyTorch's and scikit-learn's names."""

# ruff: noqa: E402, F401, F403
# mypy: implicit-reexport

from math import e, inf, nan, pi

from emery._launch import claim_rank as _claim_rank
from emery._lazy import lazy_attributes as _lazy_attributes
from emery._threads import load_extension as _load_extension

_claim_rank()
_load_extension()

from emery import autograd, random
from emery._core import *
from emery._core import Generator, Tensor, default_generator
from emery._devices import *
from emery._ops.algebra import *
from emery._ops.aliases import *
from emery._ops.creation import *
from emery._ops.einsum import *
from emery._ops.indexing import *
from emery._ops.ordering import *
from emery._ops.pointwise import *
from emery._ops.reductions import *
from emery._ops.shapes import *
from emery._ops.statistics import *
from emery._tensor.conversion import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
    as_tensor,
    from_dlpack,
    is_complex,
    is_tensor,
    set_default_tensor_type,
)
from emery._tensor.printing import set_printoptions
from emery._types import OutOfMemoryError, Size, device, dtype, finfo, iinfo, layout, memory_format
from emery.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from emery.random import *

__version__ = "0.1.0"

bool = dtype.bool
uint8 = dtype.uint8
int8 = dtype.int8
int16 = short = dtype.int16
int32 = int = dtype.int32
int64 = long = dtype.int64
float16 = half = dtype.float16
bfloat16 = dtype.bfloat16
float32 = float = dtype.float32
float64 = double = dtype.float64

strided = layout.strided
contiguous_format = memory_format.contiguous_format
channels_last = memory_format.channels_last
preserve_format = memory_format.preserve_format

__getattr__, __dir__ = _lazy_attributes(
    __name__,
    save="emery.serialization",
    load="emery.serialization",
    cosine_similarity="emery.nn.functional",
)
