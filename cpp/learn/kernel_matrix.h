#pragma once

#include <memory>
#include <vector>

#include "kernels/distance.h"
#include "kernels/svm.h"
#include "learn/sparse_pairs.h"

namespace emery {

// Some points, prepared as the columns of a kernel matrix. With a precomputed kernel, a point is
// its row of that matrix. The points and the selection must outlive this.
template <class T>
class KernelColumns {
 public:
  // `rows` is about how many will be evaluated, which decides how much preparation pays.
  KernelColumns(Points<T> points, RowSelection selection, KernelFunction function, int64_t rows);

  // Fills a row of `values` for each selected point.
  void evaluate(Points<T> points, RowSelection selection, T* values) const;

 private:
  void gather(Points<T> points, RowSelection selection, T* copy, T* norms) const;

  KernelFunction function_;
  RowSelection selection_;
  Points<T> columns_;
  std::unique_ptr<T[]> copy_;
  std::vector<T> origin_, norms_;  // Empty unless distances are expanded into dot products.
};

// The same for sparse points, whose kernel cannot be precomputed.
class SparseKernelColumns {
 public:
  SparseKernelColumns(SparsePoints<double> points, RowSelection selection, KernelFunction function,
                      int64_t rows);
  void evaluate(SparsePoints<double> points, RowSelection selection, double* values) const;

 private:
  KernelFunction function_;
  int64_t width_;
  SparseTargets<double> targets_;
};

// Fills the row-major points x targets matrix of the function's values.
template <class T>
void kernel_matrix(Points<T> points, Points<T> targets, KernelFunction function, T* values);

// Multiplies that matrix, which is never held whole, by `weights` transposed, with a separate sum
// for each run of targets between consecutive `bounds`. `sums` is [point][run][row of weights].
template <class T>
void kernel_sums(Points<T> points, Points<T> targets, KernelFunction function, Points<T> weights,
                 const std::vector<int64_t>& bounds, T* sums);

}  // namespace emery
