#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// The part of one window that lies inside the input, along one axis. It is never empty.
struct PoolSpan {
  int64_t first, count;
  double weight;  // An average is its sum times the weights of its two spans.
};

// The windows from `begin` up to `end` are whole, and each starts `stride` after the one before.
struct PoolRun {
  int64_t begin = 0, end = 0, stride = 1;
};

struct PoolAxis {
  int64_t input, output, dilation;
  int64_t widest;         // The largest count.
  const PoolSpan* spans;  // One for each output.
  PoolRun regular;
};

// Contiguous planes of rows.input by columns.input.
struct PoolShape {
  int64_t planes;
  PoolAxis rows, columns;
};

// `choices` records where each maximum lay, in as few bits as the window needs (two for 2x2) and
// in an order that only these kernels know. The first of equal values wins, and NaN beats all.
template <class T>
struct PoolKernels {
  int64_t lanes;  // The planes that are pooled together, in the time of one.
  int64_t (*choice_bytes)(const PoolShape& shape);
  void (*max)(const PoolShape& shape, const T* input, T* output, char* choices_or_null);
  void (*max_gradient)(const PoolShape& shape, const T* grad, const char* choices, T* result);
  // Each maximum's position in its flattened plane.
  void (*max_indices)(const PoolShape& shape, const char* choices, int64_t* indices);
  void (*average)(const PoolShape& shape, const T* input, T* output);
  void (*average_gradient)(const PoolShape& shape, const T* grad, T* result);
};

}  // namespace emery
