#pragma once

#include <cstdint>
#include <span>

#include "core/function_ref.h"

namespace emery::lbfgs {

// Returns the value at a point, and writes the gradient there.
using Objective = FunctionRef<double(const double* point, double* gradient)>;

// The search has converged once no slope exceeds `slope`, or a step lowers the value by no more
// than `fall` times the greater of 1 and its size.
struct Limits {
  double slope, fall;
  int64_t steps, evaluations, trials_per_step;
};

struct Result {
  int64_t steps;
  bool converged;
  double slope;  // The steepest that is left, which tells a stall from a minimum.
};

// Moves `point` to a minimum of the objective plus the sum of cost * |coordinate|. With no `costs`
// the steps are those of L-BFGS-B without bounds, and so of SciPy and scikit-learn.
Result minimise(Objective objective, std::span<double> point, std::span<const double> costs,
                const Limits& limits);

}  // namespace emery::lbfgs
