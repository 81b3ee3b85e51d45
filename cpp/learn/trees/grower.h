#pragma once

// Grows classification and regression trees, alone or as a forest.

#include "learn/trees/binning.h"
#include "learn/trees/sampling.h"
#include "learn/trees/tree.h"

namespace emery::trees {

enum class Criterion { kGini, kEntropy, kSquaredError, kPoisson };

enum class Search {
  kExact,     // Every boundary between two values.
  kBucketed,  // In large nodes, those between buckets of values, and then finer ones by the best.
  kRandom,    // One threshold for each feature, drawn from its range in the node.
};

struct Targets {
  const double* values;  // rows x outputs: numbers, or class indices.
  int64_t outputs;
  int64_t classes;  // The most that any output has; 0 in regression.

  // A node has a value for each output, or for each class of each output.
  int64_t width() const { return outputs * std::max<int64_t>(classes, 1); }
};

struct GrowthRules {
  Criterion criterion;
  Search search;
  int64_t max_depth, min_samples_split, min_samples_leaf, max_features;
  int64_t max_leaf_nodes;  // If not 0, the best split is always made first.
  double min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha;
};

// The weights of the rows in one tree.
struct Bagging {
  int64_t rows;
  const double* weights;  // May be null.
  int64_t draws;  // If not 0, rows are drawn by weight, and weigh as often as they are drawn.
  bool balances_classes;  // After the draw.

  std::vector<double> draw(SplitMix& random) const;
};

std::vector<GrownTree> grow_trees(const RankedFeatures& x, const Targets& y, const Bagging& bagging,
                                  const GrowthRules& rules, std::span<const uint64_t> seeds);

}  // namespace emery::trees
