#pragma once

// Convolution of one source channel at a stride of 1, as in depthwise layers and image filters.
// A row's positions run along the lanes, so nothing is transposed.

#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

template <class T>
struct Planewise {
  static bool supports(const Pass& pass);
  // A rough cost, for choosing among methods.
  static double cycles(const Pass& pass);
  static void run(const Pass& pass, const PassArrays<T>& arrays);
};

}  // namespace emery::EMERY_ISA::conv
