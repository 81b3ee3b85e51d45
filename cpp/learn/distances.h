#pragma once

// The distance kernels over whole data sets, on all threads.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "core/integer.h"
#include "core/parallel.h"
#include "kernels/distance.h"

namespace emery {

// Rough costs for parallel_for, in cycles: of reading a point, and of its distances to targets.
inline double point_cycles(int64_t features, int64_t targets = 0) {
  return 8 + features / 2.0 + targets * (features + 4) / 16.0;
}

inline constexpr double kPowCycles = 40;

// Copies some rows into `values`, in the order listed.
template <class T>
Points<T> gather_points(Points<T> points, std::span<const int32_t> rows, T* values) {
  for (size_t i = 0; i < rows.size(); ++i)
    std::copy_n(points[rows[i]], points.features, values + i * points.features);
  return {values, std::ssize(rows), points.features};
}

// Consecutive runs of rows, cut by the problem's shape alone. Each is long enough that a selection
// from it fills register tiles, and short enough to share among threads and to answer Ctrl-C.
class Blocks {
 public:
  Blocks(int64_t rows, double cycles_per_row)
      : rows_(rows),
        size_(round_up(std::clamp<double>(kCycles / cycles_per_row, 1, kMostRows), kWidestTile)),
        cycles_(cycles_per_row * std::min(size_, rows)) {}

  int64_t count() const { return divide_up(rows_, size_); }
  int64_t begin(int64_t block) const { return block * size_; }
  int64_t end(int64_t block) const { return std::min(rows_, begin(block + 1)); }

  // Calls body(block, begin, end) for each, in parallel.
  void for_each(FunctionRef<void(int64_t, int64_t, int64_t)> body) const {
    parallel_for(count(), cycles_, [&](int64_t first, int64_t last) {
      for (int64_t block = first; block < last; ++block) body(block, begin(block), end(block));
    });
  }

 private:
  static constexpr double kCycles = 8e6, kMostRows = 1024;
  static constexpr int64_t kWidestTile = 64;
  int64_t rows_, size_;
  double cycles_;
};

// The distance (sum of |x - y|^p)^(1/p). Searches compare its "power": the sum without the root
// or, where p is infinite, the largest difference.
struct Minkowski {
  double p = 2;

  bool has_kernel() const { return p == 1 || p == 2 || std::isinf(p); }
  double power(double distance) const { return std::isinf(p) ? distance : std::pow(distance, p); }
  template <class T>
  T distance(T power) const {
    return p == 2 ? root(power) : has_kernel() ? power : std::pow(power, static_cast<T>(1 / p));
  }
};

// Fills the row-major points x targets matrix of powers, on this thread. The metric must have
// a kernel.
template <class T>
void pairwise_powers(Points<T> points, Points<T> targets, Minkowski metric, T* powers);

// A point in the midst of the selected ones: the mean of a few of them.
template <class T>
std::vector<T> rough_centre(Points<T> points, RowSelection selection);

// Owns the terms that the search for a nearest target needs. The points must outlive it.
template <class T>
class PreparedTargets {
 public:
  explicit PreparedTargets(Points<T> points);
  Targets<T> view() const { return {points_, origin_.data(), scaled_.data(), norms_.data()}; }

 private:
  Points<T> points_;
  std::vector<T> origin_, scaled_, norms_;
};

// Labels each point with its nearest target, the first if several tie.
template <class T>
void find_nearest(Points<T> points, Points<T> targets, Nearest<T> result);

// Fills the row-major points x targets matrix of distances.
template <class T>
void pairwise_distances(Points<T> points, Points<T> targets, T* distances, Minkowski metric = {});

// squares[i] = |points[i] - targets[labels[i]]|^2.
template <class T>
void paired_squares(Points<T> points, Points<T> targets, const int32_t* labels, T* squares);

}  // namespace emery
