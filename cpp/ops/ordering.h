#pragma once

// Ops that rank elements. NaN counts as larger than every number, and ties keep their order.

#include "core/tensor.h"

namespace emery {

// The positions of the first `count` elements along `dim` once sorted; of all, if it is negative.
Tensor sorted_positions(const char* op, const Tensor& input, int64_t dim, bool descending,
                        int64_t count = -1);

// The position along `dim` of the lower middle element, or of a NaN. The dimension is kept.
Tensor median_positions(const Tensor& input, int64_t dim);

// Where each value would go in the sorted last axis of `sorted`: before equal ones, or after them.
Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool after_equal);

}  // namespace emery
