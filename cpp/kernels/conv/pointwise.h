#pragma once

// A 1x1 convolution that keeps every position is a matrix product for each image, as it is stored.

#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

template <class T>
struct Pointwise {
  static bool suits(const Pass& pass);
  static void run(const Pass& pass, const PassArrays<T>& arrays);
};

}  // namespace emery::EMERY_ISA::conv
