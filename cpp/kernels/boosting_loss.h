#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

enum class BoostingLoss { kSquaredError, kQuantile, kPoisson, kGamma, kBinary, kMulticlass };

// `scores`, `gradients` and `hessians` are columns x rows; only kMulticlass has several columns.
struct BoostingProblem {
  BoostingLoss loss;
  double quantile;
  int64_t rows, columns;
  const double *scores, *targets, *weights;
  float *gradients, *hessians;
};

struct BoostingLossKernels {
  // Writes the weighted derivatives by the scores, and returns the weighted sum of the losses.
  double (*differentiate)(const BoostingProblem& problem);
};

}  // namespace emery
