#pragma once

// Convolution with unit stride and a small filter, as one matrix product for each point of a
// transformed tile. See transforms.h for the arithmetic.

#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

template <class T>
struct Winograd {
  static bool supports(const Pass& pass);
  // A rough cost, comparable with Direct's.
  static double cycles(const Pass& pass);
  static void run(const Pass& pass, const PassArrays<T>& arrays);
  static void run(const Pass& pass, const GradientArrays<T>& arrays);
};

}  // namespace emery::EMERY_ISA::conv
