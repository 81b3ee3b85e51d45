#pragma once

// Finds boosting's splits in histograms.

#include "learn/trees/histogram.h"
#include "learn/trees/tree.h"

namespace emery::trees {

struct BinSplit {
  double gain = 0;  // If it stays 0, there is no split.
  Sums left{};
  int64_t feature = -1;
  int last_bin = 0;  // Of those that go left, unless the feature is categorical.
  bool missing_left = false;
  CategorySet left_bins{};  // Only for a categorical feature.
};

struct BinSplitter {
  FixedPoint units;
  int64_t min_samples_leaf;
  double l2_regularization;

  // The Newton step.
  double leaf_value(Sums sums) const;
  // `histogram` is that of one feature with `bins` bins, and `total` is its sum.
  BinSplit split_numbers(const Sums* histogram, int bins, Sums total) const;
  BinSplit split_categories(const Sums* histogram, int bins, Sums total) const;

 private:
  // Adds `count` bins to `left` in turn, and replaces `best` if it finds a better split.
  bool scan(const Sums* bins, int count, Sums left, Sums total, BinSplit& best) const;
};

}  // namespace emery::trees
