#pragma once

// Running sums and products along one dimension, accumulated in 64 bits.

#include <optional>

#include "core/tensor.h"

namespace emery {

Tensor cumsum(const Tensor& input, int64_t dim, std::optional<DType> dtype = {});
Tensor cumprod(const Tensor& input, int64_t dim, std::optional<DType> dtype = {});

}  // namespace emery
