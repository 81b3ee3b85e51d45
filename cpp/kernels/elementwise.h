#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Computes `count` results from as many elements of each input. All arrays are contiguous, and
// the output either is an input or overlaps none.
using ElementLoop = void (*)(void* output, const void* const* inputs, int64_t count);

// A function of two inputs on several rows, where one input has a single element for each row.
// `operands` are the output and the inputs, and `steps` the bytes between their rows.
using ColumnLoop = void (*)(char* const* operands, const int64_t* steps, int64_t rows,
                            int64_t columns);

// Indexed by the input that is the column.
struct ColumnLoops {
  ColumnLoop float32[2], float64[2];
};

// One function in each type that it exists for; the others are null. Inputs have that type, and so
// has the output unless `gives_bool`.
struct ElementKernel {
  const char* name;
  float cycles;  // Per float32 element, roughly.
  bool gives_bool;
  ElementLoop float32, float64, int64, boolean;
  ColumnLoops with_column;  // Only the commonest functions repay these.
};

struct ElementKernels {
  const ElementKernel* entries;
  int count;
};

// Split into two families only so that their sources compile side by side.
struct ArithmeticKernels : ElementKernels {};
struct TranscendentalKernels : ElementKernels {};

}  // namespace emery
