#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

enum class KernelKind { linear, polynomial, rbf, sigmoid, precomputed };

struct KernelFunction {
  KernelKind kind;
  double gamma, coef0;
  int64_t degree;
};

// Minimise w'Kw / 2 - t'w over weights between their bounds, keeping their sum as it is.
// The arrays are padded to a multiple of kPadding with zeros, which pins the extra weights.
struct SmoProblem {
  static constexpr int64_t kPadding = 16;

  int64_t size;
  const double *kernel, *diagonal, *lower, *upper;
  double* weights;
  double* residuals;  // t - Kw.
};

struct SmoKernels {
  // Moves pairs of weights until no residual of a weight that can rise exceeds one of a weight
  // that can fall by `tolerance`. Returns the number of moves.
  int64_t (*optimise)(const SmoProblem& problem, double tolerance, int64_t most_moves);
};

template <class T>
struct KernelFunctionKernels {
  // Turns dot products or, for the RBF kernel, squared distances into the function's values.
  void (*apply)(const KernelFunction& function, T* values, int64_t count);

  // sums += factor * row.
  void (*add_row)(const T* row, double factor, double* sums, int64_t count);
};

}  // namespace emery
