#pragma once

#include <optional>

#include "core/tensor.h"

namespace emery {

// The cross product along `dim`, or else along the first dimension of size 3.
Tensor cross(const Tensor& a, const Tensor& b, std::optional<int64_t> dim);

// The Kronecker product: a copy of `b` for each element of `a`, scaled by it.
Tensor kron(const Tensor& a, const Tensor& b);

}  // namespace emery
