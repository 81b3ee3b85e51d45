#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

template <class T>
struct FiniteKernels {
  // The scan behind the estimators' input check.
  bool (*all_finite)(const T* values, int64_t count);
};

}  // namespace emery
