#pragma once

#include "kernels/design.h"

namespace emery {

struct GramKernels {
  // result = the sum over the rows r of a dense x of weight * (r - centre)' (r - centre).
  // Products are in x's precision, to which the centre must already be rounded, and are added in
  // double precision a block of rows at a time. `weights` may be null. Where many values equal
  // their centre, it takes less time.
  void (*gram)(const Design& x, const double* centre, const double* weights, double* result);
};

#ifdef EMERY_ISA
namespace EMERY_ISA {
// For other kernels.
template <>
const GramKernels& table<GramKernels>();
}  // namespace EMERY_ISA
#endif

}  // namespace emery
