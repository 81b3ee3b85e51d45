#include "learn/trees/booster.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/host.h"
#include "core/integer.h"
#include "core/parallel.h"

namespace emery::trees {
namespace {

// A smaller shard would cost more in merging its histograms than it saves.
constexpr int64_t kLeastShardRows = 4096;
// With fewer, a tree takes less time than winning back the interpreter's lock may.
constexpr int64_t kLeastUnlockedValues = 1 << 14;
constexpr int64_t kRowsPerSum = 4096;
constexpr double kCyclesPerBin = 8;

}  // namespace

Booster::Booster(BinnedFeatures x, std::vector<uint8_t> is_categorical, const BoostingRules& rules)
    : x_(std::move(x)),
      is_categorical_(std::move(is_categorical)),
      rules_(rules),
      shards_(std::clamp<int64_t>(x_.rows / kLeastShardRows, 1, thread_count())) {
  const int64_t count = std::ssize(shards_);
  for (int64_t i = 0; i < count; ++i) {
    Shard& shard = shards_[i];
    shard.first_row = x_.rows * i / count;
    const int64_t size = x_.rows * (i + 1) / count - shard.first_row;
    shard.rows = shard.spare_rows = std::vector<uint32_t>(size);
    shard.terms = shard.gathered_terms = std::vector<Sums>(size);
    shard.histogram.resize(x_.groups * kGroupSize * kBins);
  }
}

void Booster::for_each_shard(double cycles, FunctionRef<void(Shard&, int64_t)> body) {
  parallel_for(std::ssize(shards_), cycles / shards_.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(shards_[i], i);
  });
}

FixedPoint Booster::choose_units(const float* gradients, const float* hessians) {
  std::vector<std::pair<double, double>> parts(divide_up(x_.rows, kRowsPerSum));
  parallel_for(std::ssize(parts), kRowsPerSum, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t stop = std::min(x_.rows, (part + 1) * kRowsPerSum);
      double gradient = 0, hessian = 0;
#pragma omp simd reduction(+ : gradient, hessian)
      for (int64_t row = part * kRowsPerSum; row < stop; ++row) {
        gradient += std::abs(gradients[row]);
        hessian += std::abs(hessians[row]);
      }
      parts[part] = {gradient, hessian};
    }
  });
  double gradient = 0, hessian = 0;
  for (const auto& part : parts) gradient += part.first, hessian += part.second;
  EMERY_CHECK_AS(Value, std::isfinite(gradient + hessian),
                 "gradient boosting: the gradients overflowed; scale the targets or weights down, "
                 "or lower learning_rate");
  return {x_.rows, gradient, hessian};
}

Booster::Leaf Booster::make_leaf(int64_t depth, Sums total, const BinSplitter& splitter,
                                 GrownTree& tree) {
  tree.nodes.push_back(
      {.samples = splitter.units.count(total), .weight = splitter.units.hessian(total)});
  tree.values.push_back(rules_.learning_rate * splitter.leaf_value(total));
  return {std::ssize(tree.nodes) - 1, depth, total,
          std::vector<std::span<uint32_t>>(shards_.size())};
}

bool Booster::may_split(const Leaf& leaf, const FixedPoint& units) const {
  return leaf.depth < rules_.max_depth && units.count(leaf.total) / 2 >= rules_.min_samples_leaf;
}

void Booster::release_histogram(Leaf& leaf) {
  if (!leaf.histogram.empty()) free_histograms_.push_back(std::exchange(leaf.histogram, {}));
}

void Booster::write_split(const BinSplit& split, Node& node, GrownTree& tree) const {
  node.feature = split.feature;
  node.missing_left = split.missing_left;
  if (is_categorical_[split.feature]) {
    node.category_set = std::ssize(tree.category_sets);
    tree.category_sets.push_back(split.left_bins);
  } else {
    node.threshold = x_.edge(split.feature, split.last_bin);
  }
}

// Leaves the histograms of the child `summed`, if there is one, in the shards.
void Booster::divide_rows(const Leaf& parent, Leaf& left, Leaf& right, const Leaf* summed,
                          double cycles) {
  const BinSplit& split = parent.split;
  const bool is_categorical = is_categorical_[split.feature];
  bool goes_left[kBins];
  for (int bin = 0; bin < kMissingBin; ++bin) {
    goes_left[bin] = is_categorical ? contains(split.left_bins, bin) : bin <= split.last_bin;
  }
  goes_left[kMissingBin] = split.missing_left;
  const uint8_t* const bins = x_.bins(split.feature);
  for_each_shard(cycles, [&](Shard& shard, int64_t index) {
    const std::span<uint32_t> rows = parent.rows[index];
    const int64_t on_left =
        partition_rows(rows.data(), rows.size(), shard.spare_rows.data(),
                       [&](int64_t i) { return goes_left[bins[size_t{rows[i]} * kGroupSize]]; });
    left.rows[index] = rows.first(on_left);
    right.rows[index] = rows.subspan(on_left);
    if (!summed) return;
    const std::span<uint32_t> own = summed->rows[index];
    const Sums* const terms = shard.terms.data();
    Sums* const gathered = shard.gathered_terms.data();
    const int64_t first_row = shard.first_row;
    for (size_t i = 0; i < own.size(); ++i) gathered[i] = terms[own[i] - first_row];
    build_histogram(x_, own, gathered, shard.histogram.data());
  });
}

// Merges the shards' histograms into that of `summed`, and takes it from that of the parent, which
// `sibling` has inherited.
void Booster::find_splits(Leaf& summed, Leaf* sibling, const BinSplitter& splitter,
                          SplitMix& random) {
  if (free_histograms_.empty()) free_histograms_.emplace_back(x_.features * kBins);
  summed.histogram = std::move(free_histograms_.back());
  free_histograms_.pop_back();

  Leaf* const leaves[] = {&summed, sibling};
  std::vector<uint8_t> is_tried(2 * x_.features);
  std::vector<int64_t> features(x_.features);
  std::iota(features.begin(), features.end(), 0);
  for (int side = 0; side < 2; ++side) {
    if (!leaves[side] || !may_split(*leaves[side], splitter.units)) continue;
    for (int64_t drawn = 0; drawn < rules_.max_features; ++drawn) {
      is_tried[2 * random.draw_next(features, drawn) + side] = true;
    }
  }

  std::vector<BinSplit> splits(2 * x_.features);
  parallel_for(x_.features, 2 * kBins * kCyclesPerBin, [&](int64_t begin, int64_t end) {
    for (int64_t feature = begin; feature < end; ++feature) {
      const int64_t offset = feature * kBins;
      Sums* const own = &summed.histogram[offset];
      std::copy_n(&shards_[0].histogram[offset], kBins, own);
      for (const Shard& shard : std::span(shards_).subspan(1)) {
        const Sums* const part = &shard.histogram[offset];
        for (int bin = 0; bin < kBins; ++bin) own[bin] += part[bin];
      }
      if (sibling) {
        Sums* const rest = &sibling->histogram[offset];
        for (int bin = 0; bin < kBins; ++bin) rest[bin] -= own[bin];
      }
      const auto find =
          is_categorical_[feature] ? &BinSplitter::split_categories : &BinSplitter::split_numbers;
      for (int side = 0; side < 2; ++side) {
        if (!is_tried[2 * feature + side]) continue;
        const Leaf& leaf = *leaves[side];
        BinSplit& split = splits[2 * feature + side];
        split = (splitter.*find)(&leaf.histogram[offset], x_.bin_count(feature), leaf.total);
        split.feature = feature;
      }
    }
  });
  for (int side = 0; side < 2 && leaves[side]; ++side) {
    Leaf& leaf = *leaves[side];
    for (size_t i = side; i < splits.size(); i += 2) {
      if (splits[i].gain > leaf.split.gain) leaf.split = splits[i];
    }
    if (leaf.split.gain == 0) release_histogram(leaf);
  }
}

GrownTree Booster::grow(const float* gradients, const float* hessians, uint64_t seed,
                        double* scores) {
  const LongCall unlocked(x_.rows * x_.features >= kLeastUnlockedValues);
  const FixedPoint units = choose_units(gradients, hessians);
  const BinSplitter splitter{units, rules_.min_samples_leaf, rules_.l2_regularization};
  SplitMix random(seed);
  for_each_shard(2.0 * x_.rows * x_.features, [&](Shard& shard, int64_t) {
    const FixedPoint own_units = units;
    const int64_t first = shard.first_row, count = std::ssize(shard.rows);
    Sums* const terms = shard.terms.data();
    for (int64_t i = 0; i < count; ++i) {
      terms[i] = own_units.encode(gradients[first + i], hessians[first + i]);
    }
    std::iota(shard.rows.begin(), shard.rows.end(), first);
    build_histogram(x_, shard.rows, terms, shard.histogram.data());
  });
  Sums total{};
  for (const Shard& shard : shards_) {
    total = std::accumulate(&shard.histogram[0], &shard.histogram[kBins], total);
  }

  GrownTree tree;
  std::vector<Leaf> leaves{make_leaf(0, total, splitter, tree)};
  for (size_t i = 0; i < shards_.size(); ++i) leaves[0].rows[i] = shards_[i].rows;
  find_splits(leaves[0], nullptr, splitter, random);
  const auto gains_less = [](const Leaf& a, const Leaf& b) { return a.split.gain < b.split.gain; };
  while (std::ssize(leaves) < rules_.max_leaf_nodes && leaves.front().split.gain > 0) {
    check_interrupt();
    std::pop_heap(leaves.begin(), leaves.end(), gains_less);
    Leaf parent = std::move(leaves.back());
    leaves.pop_back();
    Leaf left = make_leaf(parent.depth + 1, parent.split.left, splitter, tree);
    Leaf right = make_leaf(parent.depth + 1, parent.total - left.total, splitter, tree);
    Node& node = tree.nodes[parent.id];
    node.left = left.id, node.right = right.id;
    write_split(parent.split, node, tree);

    const bool left_is_smaller = units.count(left.total) < units.count(right.total);
    Leaf &smaller = left_is_smaller ? left : right, &larger = left_is_smaller ? right : left;
    const bool goes_on = std::ssize(leaves) + 2 < rules_.max_leaf_nodes && may_split(larger, units);
    const double summed_rows = goes_on ? units.count(smaller.total) + kBins : 0;
    divide_rows(parent, left, right, goes_on ? &smaller : nullptr,
                3.0 * node.samples + 2 * summed_rows * x_.features);
    if (goes_on) {
      larger.histogram.swap(parent.histogram);
      find_splits(smaller, &larger, splitter, random);
    }
    release_histogram(parent);
    for (Leaf* child : {&left, &right}) {
      leaves.push_back(std::move(*child));
      std::push_heap(leaves.begin(), leaves.end(), gains_less);
    }
  }

  // A tree that found no split changes nothing.
  if (leaves.size() == 1) tree.values[0] = 0;
  for_each_shard(3.0 * x_.rows, [&](Shard&, int64_t index) {
    for (const Leaf& leaf : leaves) {
      const double value = tree.values[leaf.id];
      for (const uint32_t row : leaf.rows[index]) scores[row] += value;
    }
  });
  for (Leaf& leaf : leaves) release_histogram(leaf);
  tree.renumber();
  return tree;
}

}  // namespace emery::trees
