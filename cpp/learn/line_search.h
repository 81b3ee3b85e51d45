#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace emery::lbfgs {

// A function's value and slope at some length along a line.
struct Probe {
  double length, value, slope;
};

// The share of the fall that the first slope promises, which a step must achieve.
inline constexpr double kEnoughFall = 1e-3;

// Looks for a length that meets the strong Wolfe conditions, starting with `length`. Returns
// whether the last probe is one to accept.
bool search_line(FunctionRef<Probe(double)> probe, Probe start, double length, int64_t most_trials);

}  // namespace emery::lbfgs
