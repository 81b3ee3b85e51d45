#pragma once

// The dual problem that support vector classification and regression share: minimise
// w'Kw / 2 - t'w over weights that sum to zero and lie between bounds on either side of zero.

#include <span>

#include "kernels/sparse_points.h"
#include "kernels/svm.h"

namespace emery {

struct SvmProblem {
  // Weight i belongs to the point rows[i % rows.count], so a point may have several.
  RowSelection rows;
  int64_t size;
  const double *targets, *lower, *upper;

  // Results.
  double* weights;
  double* fitted;  // Kw at each of the rows, without the intercept.
  double intercept = 0;
  int64_t moves = 0;
  bool converged = false;
};

struct SvmSettings {
  KernelFunction function;
  double tolerance;
  int64_t most_moves;  // For each problem.
  double cache_bytes;  // For all of them together.
};

// For dense points, and sparse ones in float64.
template <template <class> class Rows, class T>
void solve_svms(Rows<T> points, std::span<SvmProblem> problems, const SvmSettings& settings);

}  // namespace emery
