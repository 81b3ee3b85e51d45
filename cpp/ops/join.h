#pragma once

// Ops that copy their inputs' elements into a new arrangement.

#include "core/tensor.h"

namespace emery {

Tensor cat(Tensors tensors, int64_t dim);
Tensor stack(Tensors tensors, int64_t dim);
Tensor flip(const Tensor& input, const Dims& dims);

}  // namespace emery
