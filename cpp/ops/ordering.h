#pragma once

// Ops that rank elements. NaN counts as larger than every number, and ties keep their order.

#include <optional>

#include "core/tensor.h"

namespace emery {

// The positions of the first `count` elements along `dim` once sorted; of all, if it is negative.
Tensor sorted_positions(const char* op, const Tensor& input, int64_t dim, bool descending,
                        int64_t count = -1);

// The position along `dim` of the element that has `rank` others before it, which must exist;
// without a rank, of the lower middle element or of a NaN. The dimension is kept.
Tensor ranked_positions(const char* op, const Tensor& input, int64_t dim,
                        std::optional<int64_t> rank);

// The last position along `dim` of the commonest value, or of the smallest such. The dimension is
// kept.
Tensor commonest_positions(const Tensor& input, int64_t dim);

// Where each value would go in the sorted last axis of `sorted`: before equal ones, or after them.
Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool after_equal);

// Whether each element equals one of the candidates, or with `invert` none of them.
Tensor is_among(const Tensor& elements, const Tensor& candidates, bool invert);

}  // namespace emery
