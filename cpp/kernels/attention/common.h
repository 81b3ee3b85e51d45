#pragma once

#include "kernels/attention.h"
#include "kernels/math.h"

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

// e^x where it cannot overflow, and exactly zero where it would be denormal.
template <class T>
EMERY_INLINE T decay(T x) {
  constexpr T kVanishing = -math::kExponentBias<T> * std::numbers::ln2_v<T>;
  const T bounded = max(x, kVanishing);
  const T n = math::nearest_whole(bounded * std::numbers::log2e_v<T>);
  const T scale = math::power_of_two(n);
  return scale + scale * math::reduced_expm1(bounded, n);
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
