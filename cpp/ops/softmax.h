#pragma once

#include "core/tensor.h"
#include "kernels/softmax.h"

namespace emery {

Tensor softmax(const Tensor& input, int64_t dim);
Tensor log_softmax(const Tensor& input, int64_t dim);

// `shape` with its classes along `axis`, which is already wrapped.
ClassShape classes_along(const Dims& shape, int axis);

}  // namespace emery
