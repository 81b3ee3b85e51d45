#include "learn/trees/bin_splitter.h"

#include <algorithm>
#include <functional>

namespace emery::trees {
namespace {

// Both constants are scikit-learn's. A flatter leaf would take a huge Newton step.
constexpr double kLeastHessian = 1e-3;
// Rarer categories go right, and this many imaginary rows damp the order of the others.
constexpr double kCategorySupport = 10;

}  // namespace

double BinSplitter::leaf_value(Sums sums) const {
  return -units.gradient(sums) / (units.hessian(sums) + l2_regularization + 1e-15);
}

bool BinSplitter::scan(const Sums* bins, int count, Sums left, Sums total, BinSplit& best) const {
  // Both limits only ever rule out the ends of the range.
  const auto is_leaf_size = [&](Sums sums) {
    return units.count(sums) >= min_samples_leaf && units.hessian(sums) >= kLeastHessian;
  };
  Sums lefts[kBins];
  for (int bin = 0; bin < count; ++bin) lefts[bin] = left += bins[bin];
  const Sums* const first = std::partition_point(lefts, lefts + count, std::not_fn(is_leaf_size));
  const int size = std::partition_point(first, static_cast<const Sums*>(lefts + count),
                                        [&](Sums sums) { return is_leaf_size(total - sums); }) -
                   first;
  if (size == 0) return false;

  const double gradient = units.gradient(total), hessian = units.hessian(total);
  const double l2 = l2_regularization, unsplit = gradient * gradient / (hessian + l2);
  double gradients[kBins], hessians[kBins], scores[kBins], best_score = 0;
  for (int i = 0; i < size; ++i) {
    gradients[i] = units.gradient(first[i]), hessians[i] = units.hessian(first[i]);
  }
#pragma omp simd reduction(max : best_score)
  for (int i = 0; i < size; ++i) {
    const double g = gradients[i], h = hessians[i] + l2;
    const double other_g = gradient - g, other_h = hessian - hessians[i] + l2;
    const double score = scores[i] = (g * g * other_h + other_g * other_g * h) / (h * other_h);
    best_score = best_score > score ? best_score : score;
  }
  // A gain within rounding of nothing is no gain.
  if (!(best_score - unsplit > std::max(best.gain, 1e-14 * unsplit))) return false;
  const int bin = first - lefts + (std::find(scores, scores + size, best_score) - scores);
  best = {.gain = best_score - unsplit, .left = lefts[bin], .last_bin = bin};
  return true;
}

BinSplit BinSplitter::split_numbers(const Sums* histogram, int bins, Sums total) const {
  BinSplit best;
  scan(histogram, bins, Sums{}, total, best);
  const Sums missing = histogram[kMissingBin];
  // Where training met no NaN, it follows the majority.
  best.missing_left = units.count(missing) ? scan(histogram, bins, missing, total, best)
                                           : 2 * units.count(best.left) > units.count(total);
  return best;
}

// In the order of their Newton steps, the best subset of categories is a prefix (Fisher, 1958).
BinSplit BinSplitter::split_categories(const Sums* histogram, int bins, Sums total) const {
  const double rows_per_hessian = units.count(total) / units.hessian(total);
  std::pair<double, int> order[kBins];
  int count = 0;
  for (int i = 0; i <= bins; ++i) {
    const int bin = i < bins ? i : kMissingBin;
    const double hessian = units.hessian(histogram[bin]);
    if (hessian * rows_per_hessian >= kCategorySupport) {
      order[count++] = {units.gradient(histogram[bin]) / (hessian + kCategorySupport), bin};
    }
  }
  BinSplit best;
  if (count < 2) return best;
  std::sort(order, order + count);
  // The rare categories stay on the right, so the two ends of the order give different splits.
  for (const int length : {(count + 1) / 2, (count - 1) / 2}) {
    Sums ordered[kBins];
    for (int i = 0; i < length; ++i) ordered[i] = histogram[order[i].second];
    if (scan(ordered, length, Sums{}, total, best)) {
      for (int i = 0; i <= best.last_bin; ++i) {
        best.left_bins[order[i].second / 8] |= 1 << order[i].second % 8;
      }
    }
    std::reverse(order, order + count);
  }
  best.missing_left = units.count(histogram[kMissingBin])
                          ? contains(best.left_bins, kMissingBin)
                          : 2 * units.count(best.left) > units.count(total);
  return best;
}

}  // namespace emery::trees
