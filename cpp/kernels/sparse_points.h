#pragma once

// Points that are mostly zeros, and their dot products with dense targets.

#include <cstdint>

#include "kernels/distance.h"

namespace emery {

// A CSR matrix with one point in each row. A row's columns are distinct.
template <class T>
struct SparsePoints {
  const T* values;
  const int32_t* columns;
  const int64_t* starts;  // Row i is stored from starts[i] to starts[i + 1].
  int64_t count, features;

  [[gnu::always_inline]] int64_t stored() const { return starts[count] - starts[0]; }
  [[gnu::always_inline]] SparsePoints slice(int64_t begin, int64_t end) const {
    return {values, columns, starts + begin, end - begin, features};
  }
};

// Targets are taken this many at a time: a cache line of float32 for each stored value.
inline constexpr int64_t kStripTargets = 16;

// Sums are float64, in which products of float32 are exact.
template <class T>
struct SparsePointKernels {
  // dots[i * kStripTargets + j] = points[i] . target j, for a strip laid out as [feature][target].
  void (*dot_strip)(SparsePoints<T> points, const T* strip, double* dots);
  // The same bits from up to a strip's worth of targets, read where they are.
  void (*dot_rows)(SparsePoints<T> points, Points<T> targets, double* dots);
  double (*wide_square)(const T* values, int64_t count);
};

}  // namespace emery
