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

// The weighted mean of a query's weights' gradients is its output times that output's gradient.
template <class T>
T mean_weight_gradient(const T* grad, const T* output, int64_t width) {
  const int tail = static_cast<int>(width % kLanes<T>);
  const int64_t whole = width - tail;
  Vec<T> sum = tail ? load_first(grad + whole, tail) * load_first(output + whole, tail) : Vec<T>{};
  for (int64_t j = 0; j < whole; j += kLanes<T>) sum += load(grad + j) * load(output + j);
  return sum_lanes(sum);
}

// Both passes have another form for queries that would leave much of a vector empty.
template <class T>
bool has_few_queries(const Attention<T>& p) {
  return 4 * p.queries <= 3 * kLanes<T> && p.keys >= 4 * kLanes<T> && !p.causal && p.dropout == 0;
}

template <class T>
void attend_with_few_queries(const Attention<T>& problem);

template <class T>
void differentiate_few_queries(const Attention<T>& problem, const AttentionGradients<T>& grads);

}  // namespace emery::EMERY_ISA::attention
