#pragma once

// Sums of gradients by bin, for boosting.

#include <cstdint>
#include <span>

#include "learn/trees/binning.h"

namespace emery::trees {

// A sum over rows in fixed point: the gradient in one lane, and the hessian above the count of rows
// in the other. One vector addition updates all three. Integers add up to the same bits however the
// rows are shared among threads, and a sibling's histogram is an exact difference.
using Sums [[gnu::vector_size(16)]] = int64_t;

class FixedPoint {
 public:
  // The totals, of absolute values over all rows, choose the finest units that cannot overflow.
  FixedPoint(int64_t rows, double total_gradient, double total_hessian);

  Sums encode(double gradient, double hessian) const {
    return Sums{static_cast<int64_t>(gradient * per_gradient_),
                (static_cast<int64_t>(hessian * per_hessian_ + 0.5) << count_bits_) + 1};
  }
  double gradient(Sums sums) const { return sums[0] * gradient_unit_; }
  double hessian(Sums sums) const { return (sums[1] >> count_bits_) * hessian_unit_; }
  int64_t count(Sums sums) const { return sums[1] & ((int64_t{1} << count_bits_) - 1); }

 private:
  int count_bits_;
  double per_gradient_, per_hessian_, gradient_unit_, hessian_unit_;
};

// Overwrites `histogram`, which has kBins for each feature of each group. `terms[i]` belongs to
// `rows[i]`.
void build_histogram(const BinnedFeatures& x, std::span<const uint32_t> rows, const Sums* terms,
                     Sums* histogram);

}  // namespace emery::trees
