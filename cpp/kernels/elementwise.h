#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Computes `count` results from as many elements of each input. All arrays are contiguous, and
// the output either is an input or overlaps none.
using ElementLoop = void (*)(void* output, const void* const* inputs, int64_t count);

// One function in each type that it exists for; the others are null. Inputs have that type, and so
// has the output unless `gives_bool`.
struct ElementKernel {
  const char* name;
  float cycles;  // Per float32 element, roughly.
  bool gives_bool;
  ElementLoop float32, float64, int64, boolean;
};

struct ElementKernels {
  const ElementKernel* entries;
  int count;
};

// Split into two families only so that their sources compile side by side.
struct ArithmeticKernels : ElementKernels {};
struct TranscendentalKernels : ElementKernels {};

}  // namespace emery
