#pragma once

// Products and distances between two sets of sparse points. One set is listed by feature, so the
// work follows the features that pairs share. Sums are float64, and distances keep their accuracy
// far from the origin. Each row's columns must be in order.

#include <vector>

#include "kernels/sparse_points.h"

namespace emery {

// The numbers are those of _pairwise.py.
enum class PairMeasure { product, squared_euclidean, euclidean, manhattan };

template <class T>
class SparseTargets {
 public:
  // The points and the selection must outlive this.
  SparseTargets(SparsePoints<T> points, RowSelection selection, PairMeasure measure);

  // Fills a row of `values` for each selected point, with a column for each target.
  void measure(SparsePoints<T> points, RowSelection selection, T* values) const;

 private:
  void add_shares(SparsePoints<T> points, int64_t row, double* sums) const;
  double own_share(SparsePoints<T> points, int64_t row) const;
  void shares_to_distances(SparsePoints<T> points, int64_t row, double* sums) const;
  double sum_differences(SparsePoints<T> points, int64_t row, int64_t target) const;
  double size_of(double value) const;

  SparsePoints<T> points_;
  RowSelection selection_;
  PairMeasure measure_;
  std::vector<double> own_shares_;
  // Feature f is stored from starts_[f] to starts_[f + 1].
  std::vector<int64_t> starts_;
  std::vector<int32_t> targets_;
  std::vector<T> values_;
};

}  // namespace emery
