#pragma once

// Convolution of any shape as an implicit matrix product over channels-last windows.

#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

template <class T>
struct Direct {
  // A rough cost, for choosing among methods.
  static double cycles(const Pass& pass);
  static void run(const Pass& pass, const PassArrays<T>& arrays);
  static void run(const Pass& pass, const GradientArrays<T>& arrays);
};

}  // namespace emery::EMERY_ISA::conv
