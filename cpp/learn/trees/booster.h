#pragma once

// Grows the trees of gradient boosting, best leaf first.

#include "core/function_ref.h"
#include "learn/trees/bin_splitter.h"
#include "learn/trees/sampling.h"

namespace emery::trees {

struct BoostingRules {
  int64_t max_leaf_nodes, max_depth, min_samples_leaf, max_features;
  double l2_regularization, learning_rate;
};

// Each thread keeps one shard of the rows for the whole fit, partitions it and builds its
// histograms. Only histograms pass between the cores.
class Booster {
 public:
  Booster(BinnedFeatures x, std::vector<uint8_t> is_categorical, const BoostingRules& rules);

  int64_t rows() const { return x_.rows; }
  // Fits a tree to one gradient and hessian for each row, and adds its predictions to `scores`.
  GrownTree grow(const float* gradients, const float* hessians, uint64_t seed, double* scores);

 private:
  using Histogram = std::vector<Sums>;
  struct Shard {
    std::vector<uint32_t> rows, spare_rows;
    std::vector<Sums> terms, gathered_terms;  // For its rows in their first order; for one leaf's.
    Histogram histogram;
    int64_t first_row;
  };
  struct Leaf {
    int64_t id, depth;
    Sums total;
    std::vector<std::span<uint32_t>> rows;  // In each shard.
    Histogram histogram;
    BinSplit split;
  };

  void for_each_shard(double cycles, FunctionRef<void(Shard&, int64_t)> body);
  FixedPoint choose_units(const float* gradients, const float* hessians);
  Leaf make_leaf(int64_t depth, Sums total, const BinSplitter& splitter, GrownTree& tree);
  void write_split(const BinSplit& split, Node& node, GrownTree& tree) const;
  void divide_rows(const Leaf& parent, Leaf& left, Leaf& right, const Leaf* summed, double cycles);
  void find_splits(Leaf& summed, Leaf* sibling, const BinSplitter& splitter, SplitMix& random);
  bool may_split(const Leaf& leaf, const FixedPoint& units) const;
  void release_histogram(Leaf& leaf);

  const BinnedFeatures x_;
  const std::vector<uint8_t> is_categorical_;
  const BoostingRules rules_;
  std::vector<Shard> shards_;
  std::vector<Histogram> free_histograms_;
};

}  // namespace emery::trees
