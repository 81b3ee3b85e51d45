#pragma once

#include <cmath>
#include <memory>

#include "learn/trees/cancellation.h"
#include "learn/trees/grower.h"
#include "learn/trees/sorting.h"

namespace emery::trees {

struct Split {
  double gain = -INFINITY;  // The fall in impurity times weight.
  int64_t feature = -1;
  uint32_t last_rank = 0;  // Of the values that go left.
  bool missing_left = false;
  int merged_bits = 0;         // Each bucket of the search held 2 to this power of ranks.
  double drawn_threshold = 0;  // Only from a random search.
};

// What a split did to its node's rows.
struct Division {
  int64_t on_left;
  uint32_t below, above;  // The ranks on either side of the gap. With none above, `above` is 0.
  bool missing_left;
};

// Finds the splits of one tree, a node at a time.
//
// A tally of rows is their count, their weight, and then the weighted sum of each target or class
// indicator. One target or two classes need only a single sum, and have code of their own.
class Splitter {
 public:
  Splitter(const RankedFeatures& x, const Targets& y, const GrowthRules& rules,
           const double* weights, double total_weight, SplitMix& random,
           const Cancellation& cancellation);

  // Takes up a node and writes its statistics and values. Returns whether its targets differ.
  bool enter(std::span<const uint32_t> rows, Node& node, double* values);
  // The best split of the node last entered. If none is allowed, it has no feature.
  Split find();
  // Sorts the rows of that node into its children, by the split just found.
  Division divide(const Split& split, std::span<uint32_t> rows);

 private:
  enum TallyEntry { kCount, kWeight, kSums };
  struct Sample {
    double weight, weighted_target;
  };
  // The features that are gathered in one pass over a node's rows.
  static constexpr int kBatchFeatures = 8;
  struct Ranks {
    int64_t feature;
    uint32_t* by_position;
    uint32_t low, high;  // Of the values that are present.
    bool has_missing;
    bool by_rarities;  // If so, nothing is gathered.
    bool is_absent;    // From the node's sparse rows. It implies `by_rarities`.
  };

  bool enter_classes(Node& node, double* values);
  bool enter_numbers(Node& node, double* values);
  bool mark_stored_features();
  void gather(std::span<Ranks> batch);
  bool prefers_rarities(int64_t feature) const;
  std::span<Keyed> list_rarities(int64_t feature);
  double x_log_x(double value) const;

  template <bool kSingle>
  Split search(const Ranks& ranks);
  template <bool kSingle>
  Split search_rarities(std::span<const Keyed> sorted);
  template <bool kSingle>
  Split refine(const Split& rough);
  template <bool kSingle, class Bucket, class LastRank>
  Split search_buckets(const Ranks& ranks, int64_t buckets, Bucket bucket_of, LastRank last_rank);
  template <bool kSingle, class Add, class IsBoundary, class LastRank>
  Split scan(int64_t missing, int64_t count, Add add, IsBoundary is_boundary, LastRank last_rank);
  template <bool kSingle>
  void add_sample(double* tally, Sample sample, int64_t position) const;
  template <bool kSingle>
  double log_gain(const double* left) const;

  const RankedFeatures& x_;
  const Targets y_;
  const GrowthRules rules_;
  const double* const weights_;
  const double min_leaf_weight_;
  SplitMix& random_;
  const Cancellation& cancellation_;
  int64_t unchecked_values_ = 0;  // Read since the last look at `cancellation_`.
  const bool is_single_;
  const int64_t tally_size_;
  std::vector<int64_t> features_;
  std::vector<double> whole_x_log_x_;

  std::span<const uint32_t> rows_;
  std::vector<Sample> samples_;  // By position in `rows_`.
  // Room for the ranks of a batch and of the best feature so far, which trade places.
  std::unique_ptr<uint32_t[]> rank_memory_;
  std::vector<Ranks> batch_;
  Ranks best_ranks_{};
  std::vector<uint32_t> spare_rows_;
  std::vector<uint32_t> class_slots_;  // For each output and position, the sum that it adds to.
  std::vector<double> origins_;  // Subtracted from the targets, so that large ones do not cancel.
  // A row of the node has `first_mark_` plus its position, and any other has less. They are written
  // when rarities are first needed.
  std::vector<int64_t> marks_;
  int64_t first_mark_ = 0, next_mark_ = 1;
  std::vector<Keyed> own_rarities_;
  // For sparse rows: the last node that stored each feature, and room for one feature's ranks.
  std::vector<uint32_t> storing_nodes_, spread_;
  uint32_t node_number_ = 0;
  std::vector<double> total_, left_, common_, buckets_;
  KeySorter sorter_;
};

}  // namespace emery::trees
