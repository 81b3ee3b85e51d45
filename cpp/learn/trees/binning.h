#pragma once

// Features as small integers: ranks for decision trees and forests, bytes for boosting.

#include <vector>

#include "core/pool_vector.h"
#include "kernels/sparse_points.h"
#include "learn/distances.h"
#include "learn/trees/sorting.h"

namespace emery::trees {

// Each value's place among its feature's distinct values, from 1. NaN has rank 0.
class RankedFeatures {
 public:
  // If `on_demand`, x must outlive this, and only one thread may use it.
  RankedFeatures(Points<float> x, bool on_demand);
  // x must outlive this. Its rare features get no column, so memory follows the stored values.
  RankedFeatures(SparsePoints<float> x, bool on_demand);

  // Must come before any other use of a feature.
  void demand(int64_t feature, KeySorter& sorter) const {
    if (on_demand_ && values_[feature].empty()) rank_late(feature, sorter);
  }

  const int64_t rows, features;
  const SparsePoints<float> sparse_rows{};  // None unless the input is sparse.
  struct Column {
    const uint32_t* first;
    int64_t stride;
    uint32_t operator[](int64_t row) const { return first[row * stride]; }
  };
  bool has_column(int64_t feature) const { return columns_[feature]; }
  // The better layout for a node with so many rows. Those of a small node lie far apart, and its
  // branch fits L2 only if each row's features are together.
  Column ranks(int64_t feature, int64_t node_rows) const {
    if (!by_row_.empty() && node_rows * kSparseRatio < rows) return {&by_row_[feature], features};
    return {columns_[feature], 1};
  }
  // For a feature without a column: one that is right at these rows. `room` has one more than all.
  Column spread(int64_t feature, std::span<const uint32_t> wanted, uint32_t* room) const;
  bool has_missing(int64_t feature) const { return has_missing_[feature]; }
  // Indexed by rank.
  const std::vector<float>& values(int64_t feature) const { return values_[feature]; }
  // If most rows share a value, as in sparse or one-hot data: the ranks and rows of the others, in
  // ascending order. The common rank stands among them, as the row after the last. Otherwise empty.
  std::span<const Keyed> rarities(int64_t feature) const { return rarities_[feature]; }

 private:
  static constexpr int64_t kSparseRatio = 8;  // A column's cache line then holds two of its ranks.

  // Turns a feature's keys into ranks. `distinct` is room for one more value than there are rows.
  void rank(int64_t feature, KeySorter& sorter, float* distinct) const;
  void rank_late(int64_t feature, KeySorter& sorter) const;
  void rank_all();

  const bool on_demand_;
  const float* const dense_rows_ = nullptr;
  // The pool's huge pages spare scattered reads the TLB.
  mutable PoolVector<uint32_t> ranks_;
  PoolVector<uint32_t> by_row_;
  std::vector<uint32_t*> columns_;  // Within `ranks_`, or null.
  mutable std::vector<std::vector<float>> values_;
  mutable std::vector<std::vector<Keyed>> rarities_;
  mutable std::vector<uint8_t> has_missing_;
};

inline constexpr int kBins = 256, kMissingBin = kBins - 1;
// The histograms of this many features fit L1, and a row's bins of them are one load.
inline constexpr int kGroupSize = 4;

// A value's bin is the number of its feature's edges that lie below it.
class BinnedFeatures {
 public:
  // `edges` has kMissingBin ascending entries for each feature, ending in one or more infinities.
  template <class T>
  BinnedFeatures(Points<T> x, const double* edges);

  const int64_t rows, features, groups;
  // The layout is group, row, feature within the group; so rows lie kGroupSize apart.
  const uint8_t* bins(int64_t feature) const { return &bins_[offset(feature)]; }
  double edge(int64_t feature, int bin) const { return edges_[feature * kMissingBin + bin]; }
  // Without the bin of the missing values.
  int bin_count(int64_t feature) const { return bin_counts_[feature]; }

 private:
  int64_t offset(int64_t feature) const {
    return feature / kGroupSize * kGroupSize * rows + feature % kGroupSize;
  }

  PoolVector<uint8_t> bins_;
  std::vector<double> edges_;
  std::vector<int> bin_counts_;
};

}  // namespace emery::trees
