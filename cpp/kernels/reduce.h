#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Running results, one for each output. They are doubles for floating-point input, so that long
// float32 sums stay accurate, and int64 otherwise. `extra` holds the index for argmax and argmin,
// and the centre for the sums that subtract one.
union Total {
  double real;
  int64_t whole;
};

struct Totals {
  Total* value;
  Total* extra;
};

// At most kReduceRows contiguous rows of at most kReduceColumns elements.
struct ReduceBlock {
  const void* data;
  int64_t rows, columns, row_stride;
  int64_t first_index;  // The position of the block's first element along the reduced axis.
};

inline constexpr int64_t kReduceRows = 256, kReduceColumns = 4096;

struct ReduceLoops {
  void (*start)(Totals totals, int64_t count);
  void (*along)(Totals totals, const ReduceBlock& block);   // Row i goes into total i.
  void (*across)(Totals totals, const ReduceBlock& block);  // Column j goes into total j.
  void (*merge)(Totals totals, Totals later, int64_t count);
};

struct ReduceKernel {
  float cycles;
  ReduceLoops float32, float64, int64;
};

struct ReduceKernels {
  ReduceKernel sum, product, max, min, argmax, argmin;
  ReduceKernel sum_without_nan;
  // These two work in float64 throughout, which variances far from the origin need.
  ReduceKernel precise_sum;
  ReduceKernel squared_deviations;  // The sum of (x - centre)^2.
  ReduceKernel squares;  // The same for centres of zero, but in float32 where that is safe.
  ReduceKernel shifted_exponentials;  // The sum of exp(x - centre).
};

}  // namespace emery
