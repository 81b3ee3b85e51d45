#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

template <class T>
struct SquaredErrorKernels {
  // The sum of (a - b)^2.
  double (*total)(const T* a, const T* b, int64_t count);
  // result = (a - b) * scale.
  void (*scaled_difference)(const T* a, const T* b, T scale, T* result, int64_t count);
};

}  // namespace emery
