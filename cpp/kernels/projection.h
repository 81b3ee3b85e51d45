#pragma once

#include "kernels/design.h"

namespace emery {

// result = (x - centre) factor or, if `transposed`, (x - centre)' factor. Both are row-major with
// `width` columns, and all three have x's precision.
struct Projection {
  const void* centre;  // One value for each column, or null.
  const void* factor;
  int64_t width;
  bool transposed;
  void* result;
};

struct ProjectionKernels {
  // A sparse x can be neither centred nor transposed.
  void (*project)(const Design& x, const Projection& task);
};

}  // namespace emery
