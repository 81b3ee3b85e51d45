#pragma once

#include "core/generator.h"
#include "kernels/dispatch.h"

namespace emery {

template <class T>
struct RandomKernels {
  // These two use sizeof(T) bytes of the stream for each value.
  void (*uniform)(RandomStream stream, T* output, int64_t count, double low, double high);
  void (*normal)(RandomStream stream, T* output, int64_t count, double mean, double deviation);
  // Uses 2 bytes for each element. `output` may be `input`.
  void (*dropout)(RandomStream stream, const T* input, T* output, int64_t count,
                  double probability);
};

// Both use 8 bytes for each value.
struct RandomIntegerKernels {
  void (*integers)(RandomStream stream, int64_t* output, int64_t count, int64_t low,
                   uint64_t range);
  void (*permutation)(RandomStream stream, int64_t* output, int64_t count);
};

}  // namespace emery
