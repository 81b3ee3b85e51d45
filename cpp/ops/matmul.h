#pragma once

#include "core/tensor.h"

namespace emery {

// NumPy's rules: vectors gain and lose an axis, and leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

// input weight^T + bias, in one pass. `bias` may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias);

}  // namespace emery
