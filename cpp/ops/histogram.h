#pragma once

#include "core/tensor.h"

namespace emery {

// How often each non-negative integer occurs, or the sum of its weights if there are any.
Tensor bincount(const Tensor& input, const Operand& weights, int64_t least_length);

// Counts in equal bins from `low` to `high`, or over the data's range if those are equal.
Tensor histc(const Tensor& input, int64_t bins, double low, double high);

}  // namespace emery
