#pragma once

// Adds up the lanes of several vectors at once.

#include "kernels/simd.h"

namespace emery::EMERY_ISA::matmul {

inline constexpr int kSummedVectors = 4;

// Adds lanes `Step` apart, and interleaves the results from `a` and `b` in runs of `Step`.
template <int Step, class T>
inline Vec<T> merge(Vec<T> a, Vec<T> b) {
  constexpr auto kept = [](int i) { return i & Step ? kLanes<T> + i : i; };
  constexpr auto crossed = [](int i) { return (i & Step ? kLanes<T> + i : i) ^ Step; };
  return shuffle<kept>(a, b) + shuffle<crossed>(a, b);
}

template <int Step, class T>
inline Vec<T> fold_from(Vec<T> vector) {
  if constexpr (Step < kLanes<T>) return fold_from<2 * Step, T>(merge<Step, T>(vector, vector));
  return vector;
}

template <class T>
using Totals = typename VectorOf<T, kSummedVectors * sizeof(T)>::type;

// The sum of each vector's lanes. All four are added in the same order.
template <class T>
inline Totals<T> sum_each(const Vec<T> (&sums)[kSummedVectors]) {
  const Vec<T> low = merge<1, T>(sums[0], sums[1]), high = merge<1, T>(sums[2], sums[3]);
  if constexpr (kLanes<T> == 2) {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3);
  } else {
    const Vec<T> all = fold_from<4, T>(merge<2, T>(low, high));
    return __builtin_shufflevector(all, all, 0, 1, 2, 3);
  }
}

}  // namespace emery::EMERY_ISA::matmul
