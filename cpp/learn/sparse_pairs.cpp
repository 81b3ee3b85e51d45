// Two points share the product of each feature's values or, for the Manhattan distance, their
// overlap. A distance is what each shares with itself, less twice what they share, or
// where that cancels, a sum over the pair's differences.

#include "learn/sparse_pairs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "core/scratch.h"

namespace emery {

template <class T>
SparseTargets<T>::SparseTargets(SparsePoints<T> points, RowSelection selection, PairMeasure measure)
    : points_(points),
      selection_(selection),
      measure_(measure),
      own_shares_(selection.count),
      starts_(points.features + 1) {
  for (int64_t j = 0; j < selection.count; ++j) {
    for (int64_t at = points.starts[selection[j]]; at < points.starts[selection[j] + 1]; ++at)
      ++starts_[points.columns[at]];
  }
  // Each feature's list fills from its end, which leaves its start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  targets_.resize(starts_.back()), values_.resize(starts_.back());
  for (int64_t j = selection.count - 1; j >= 0; --j) {
    own_shares_[j] = own_share(points, selection[j]);
    for (int64_t at = points.starts[selection[j]]; at < points.starts[selection[j] + 1]; ++at) {
      const int64_t place = --starts_[points.columns[at]];
      targets_[place] = j, values_[place] = points.values[at];
    }
  }
}

template <class T>
double SparseTargets<T>::size_of(double value) const {
  return measure_ == PairMeasure::manhattan ? std::abs(value) : value * value;
}

template <class T>
double SparseTargets<T>::own_share(SparsePoints<T> points, int64_t row) const {
  double sum = 0;
  for (int64_t at = points.starts[row]; at < points.starts[row + 1]; ++at)
    sum += size_of(points.values[at]);
  return sum;
}

template <class T>
double SparseTargets<T>::sum_differences(SparsePoints<T> points, int64_t row,
                                         int64_t target) const {
  int64_t at = points.starts[row], other = points_.starts[selection_[target]];
  const int64_t end = points.starts[row + 1], other_end = points_.starts[selection_[target] + 1];
  double sum = 0;
  while (at < end || other < other_end) {
    const int32_t column = at < end ? points.columns[at] : INT32_MAX;
    const int32_t other_column = other < other_end ? points_.columns[other] : INT32_MAX;
    const double value = column <= other_column ? points.values[at++] : 0;
    sum += size_of(value - (other_column <= column ? points_.values[other++] : 0));
  }
  return sum;
}

template <class T>
void SparseTargets<T>::shares_to_distances(SparsePoints<T> points, int64_t row,
                                           double* sums) const {
  // A smaller part of the two own shares has lost more than four of its digits.
  constexpr double kLeastPart = 1e-4;
  const double own = own_share(points, row);
  for (int64_t j = 0; j < std::ssize(own_shares_); ++j) {
    const double both = own + own_shares_[j], distance = both - 2 * sums[j];
    // After an overflow this difference is NaN.
    sums[j] = distance - kLeastPart * both >= 0 ? distance : sum_differences(points, row, j);
  }
}

template <class T>
void SparseTargets<T>::add_shares(SparsePoints<T> points, int64_t row, double* sums) const {
  for (int64_t at = points.starts[row]; at < points.starts[row + 1]; ++at) {
    const double value = points.values[at], size = std::abs(value), sign = std::copysign(1, value);
    const int64_t first = starts_[points.columns[at]], end = starts_[points.columns[at] + 1];
    if (measure_ == PairMeasure::manhattan) {
      for (int64_t i = first; i < end; ++i)
        sums[targets_[i]] += std::min(std::max(sign * values_[i], 0.0), size);
    } else {
      for (int64_t i = first; i < end; ++i) sums[targets_[i]] += value * values_[i];
    }
  }
}

template <class T>
void SparseTargets<T>::measure(SparsePoints<T> points, RowSelection selection, T* values) const {
  // Overstated, since the features that a point holds are mostly the common ones.
  constexpr double kCyclesPerShare = 10;
  const int64_t width = std::ssize(own_shares_);
  const double length = 1.0 * points.stored() / points.count;
  const double shares = length * (1 + 1.0 * values_.size() / points.features);
  // Every pair may need its differences, and must then still be cut finely enough for Ctrl-C.
  const double walked = measure_ == PairMeasure::product ? 0 : length * width + values_.size();
  const double cycles = kCyclesPerShare * shares + 2 * (width + walked);
  parallel_for(selection.count, cycles, [&](int64_t begin, int64_t end) {
    const Scratch<double> sums(width);
    for (int64_t i = begin; i < end; ++i) {
      std::fill_n(sums.data(), width, 0.0);
      add_shares(points, selection[i], sums.data());
      if (measure_ != PairMeasure::product) shares_to_distances(points, selection[i], sums.data());
      if (measure_ == PairMeasure::euclidean)
        kernels<DistanceKernels<double>>().take_roots(sums.data(), width);
      std::copy_n(sums.data(), width, values + i * width);
    }
  });
}

template class SparseTargets<float>;
template class SparseTargets<double>;

}  // namespace emery
