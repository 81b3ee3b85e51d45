#pragma once

#include "kernels/design.h"

namespace emery {

// The loss of a score z against a target t.
enum class GlmLoss {
  squared,        // (z - t)^2 / 2
  logistic,       // log(1 + exp(z)) - t z, for t of 0 or 1
  multinomial,    // log(sum(exp(z))) - z[t], with one target for all outputs
  poisson,        // exp(z) - t z
  gamma,          // z + t exp(-z)
  squared_hinge,  // |t| max(0, 1 - sign(t) z)^2
};

// A generalised linear model, whose scores are (x - centre) coefficients' + intercepts.
struct Glm {
  GlmLoss loss;
  int64_t outputs;
  const double* targets;     // outputs x rows.
  const double* weights;     // One for each row.
  const double* parameters;  // outputs x columns coefficients, then the intercepts.
  const double* centre;      // Null, or for a dense design, which is then read in double precision.
};

struct GlmKernels {
  // Writes the gradient of the weighted sum of the losses, laid out as the parameters, and after it
  // that sum.
  void (*evaluate)(const Design& x, const Glm& model, double* result);
};

}  // namespace emery
