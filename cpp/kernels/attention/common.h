#pragma once

#include "kernels/attention.h"
#include "kernels/decay.h"

namespace emery::EMERY_ISA::attention {

// A running maximum starts here and not at -inf, so that subtracting it never gives NaN.
template <class T>
inline constexpr T kLowest = std::numeric_limits<T>::lowest();

// Row `row` of matrix number `head`, where each batch item has `heads` of them.
template <class T>
T* row_of(const Heads<T>& operand, int64_t heads, int64_t head, int64_t row = 0) {
  return operand.data + head / heads * operand.batch_stride +
         head % heads / operand.repeats * operand.head_stride + row * operand.row_stride;
}

// A query that sees no key gives zeros.
template <class V>
EMERY_INLINE V normalizer_of(V total) {
  return total == 0 ? V{} : 1 / total;
}

// The forward pass for too few queries to fill a vector, without causality or dropout.
template <class T>
void attend_with_few_queries(const Attention<T>& problem);

}  // namespace emery::EMERY_ISA::attention
