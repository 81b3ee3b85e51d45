#pragma once

// Euclidean distances from sparse points to dense targets, and what lets one algorithm read either
// kind of points. A square is |x|^2 + |y|^2 - 2 x.y in float64, or 0 if rounding could explain it.

#include <vector>

#include "core/scratch.h"
#include "kernels/sparse_points.h"
#include "learn/distances.h"

namespace emery {

// The mean number of values that are stored for a point.
template <class T>
int64_t point_length(Points<T> points) {
  return points.features;
}
template <class T>
int64_t point_length(SparsePoints<T> points) {
  return divide_up(points.stored(), points.count);
}

// Writes all of a point's features.
template <class T>
void copy_point(Points<T> points, int64_t row, T* target) {
  std::copy_n(points[row], points.features, target);
}
template <class T>
void copy_point(SparsePoints<T> points, int64_t row, T* target) {
  std::fill_n(target, points.features, T{0});
  for (int64_t at = points.starts[row]; at < points.starts[row + 1]; ++at) {
    target[points.columns[at]] = points.values[at];
  }
}

// Adds a multiple of a point to a sum for each feature.
template <class T>
void add_multiple(Points<T> points, int64_t row, double weight, double* sums) {
  const T* point = points[row];
#pragma omp simd
  for (int64_t f = 0; f < points.features; ++f) sums[f] += weight * point[f];
}
template <class T>
void add_multiple(SparsePoints<T> points, int64_t row, double weight, double* sums) {
  for (int64_t at = points.starts[row]; at < points.starts[row + 1]; ++at) {
    sums[points.columns[at]] += weight * points.values[at];
  }
}

template <class T>
double point_square(SparsePoints<T> points, int64_t row) {
  const int64_t start = points.starts[row];
  return kernels<SparsePointKernels<T>>().wide_square(points.values + start,
                                                      points.starts[row + 1] - start);
}

// Dense targets, made ready to be measured from slices of some points. They must outlive this.
template <class T>
class TargetsOfSparse {
 public:
  TargetsOfSparse(SparsePoints<T> points, Points<T> targets);

  // squares[i * point_stride + j * target_stride] = |points[i] - targets[j]|^2, on this thread.
  void measure(SparsePoints<T> points, T* squares, int64_t point_stride,
               int64_t target_stride) const;

 private:
  Points<T> targets_;
  std::vector<double> norms_;
  bool transposed_;
  Scratch<T> strips_;  // [strip][feature][target], if transposed.
};

// Labels each point with its nearest target, the first if several tie, and gives that square.
template <class T>
void find_nearest(SparsePoints<T> points, Points<T> targets, int32_t* labels, T* squares);

// Fills the row-major points x targets matrix of distances.
template <class T>
void pairwise_distances(SparsePoints<T> points, Points<T> targets, T* distances);

}  // namespace emery
