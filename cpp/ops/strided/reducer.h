#pragma once

#include "kernels/reduce.h"
#include "ops/strided/traversal.h"

namespace emery {

// Every tensor here has the input's shape with the reduced axes set to 1, and any dtype.
struct ReduceJob {
  const ReduceKernel& kernel;
  AxisSet axes;
  Tensor values;
  double divisor = 1;  // Applied to floating-point totals before they are rounded.
  Tensor centres;      // For the kernels that subtract one.
  Tensor indices;      // For argmax and argmin, which reduce a single axis.
};

// Fills job.values and job.indices. Records no history.
void reduce_elements(const Tensor& input, const ReduceJob& job);

}  // namespace emery
