#pragma once

// Ops that copy their inputs' elements into a new arrangement.

#include "core/tensor.h"

namespace emery {

Tensor cat(Tensors tensors, int64_t dim);
Tensor stack(Tensors tensors, int64_t dim);
// Keeps the last two axes on and above a diagonal, or on and below it, and zeroes the rest.
Tensor triangle(const Tensor& input, int64_t diagonal, bool upper);
Tensor flip(const Tensor& input, const Dims& dims);

}  // namespace emery
