#include "learn/trees/grower.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>

#include "core/parallel.h"
#include "learn/trees/splitter.h"

namespace emery::trees {
namespace {

struct OpenLeaf {
  int64_t id, depth;
  std::span<uint32_t> rows;
  Split split;
  Division division;

  bool operator<(const OpenLeaf& other) const { return split.gain < other.split.gain; }
};

// A node's threshold is the middle of this gap between two ranks.
struct Gap {
  int64_t id;
  uint32_t below, above;
};

// Gives each class of each output the same total weight.
void balance_classes(const Targets& y, std::vector<double>& weights) {
  const std::vector<double> drawn = weights;
  const double total = std::reduce(drawn.begin(), drawn.end());
  for (int64_t output = 0; output < y.outputs; ++output) {
    const auto label = [&](size_t row) {
      return static_cast<int64_t>(y.values[row * y.outputs + output]);
    };
    std::vector<double> sums(y.classes);
    for (size_t row = 0; row < drawn.size(); ++row) sums[label(row)] += drawn[row];
    const double share = total / (y.classes - std::count(sums.begin(), sums.end(), 0.0));
    for (size_t row = 0; row < drawn.size(); ++row) {
      if (drawn[row] > 0) weights[row] *= share / sums[label(row)];
    }
  }
}

GrownTree grow_tree(const RankedFeatures& x, const Targets& y, const Bagging& bagging,
                    const GrowthRules& rules, uint64_t seed, const Cancellation& cancellation) {
  SplitMix random(seed);
  std::vector<double> weights = bagging.draw(random);
  if (bagging.balances_classes) balance_classes(y, weights);
  std::vector<uint32_t> rows(x.rows);
  int64_t used = 0;
  for (int64_t row = 0; row < x.rows; ++row) rows[used] = row, used += weights[row] > 0;
  const double total_weight = std::reduce(weights.begin(), weights.end());

  Splitter splitter(x, y, rules, weights.data(), total_weight, random, cancellation);
  GrownTree tree{.width = y.width()};
  // A heap if the best leaf goes first, and otherwise a stack, which keeps a branch's rows in
  // cache.
  std::vector<OpenLeaf> open;
  std::vector<Gap> gaps;
  const bool best_first = rules.max_leaf_nodes > 0;
  const auto add_leaf = [&](std::span<uint32_t> own, int64_t depth) {
    const int64_t id = std::ssize(tree.nodes);
    tree.values.resize((id + 1) * tree.width);
    const bool impure =
        splitter.enter(own, tree.nodes.emplace_back(), &tree.values[id * tree.width]);
    if (impure && depth < rules.max_depth && std::ssize(own) >= rules.min_samples_split &&
        std::ssize(own) / 2 >= rules.min_samples_leaf) {
      const Split split = splitter.find();
      if (split.feature >= 0 &&
          std::max(split.gain, 0.0) / total_weight >= rules.min_impurity_decrease) {
        open.push_back({id, depth, own, split, splitter.divide(split, own)});
        if (best_first) std::push_heap(open.begin(), open.end());
      }
    }
    return id;
  };

  add_leaf({rows.data(), static_cast<size_t>(used)}, 0);
  for (int64_t leaves = 1; !open.empty() && leaves != rules.max_leaf_nodes; ++leaves) {
    if (best_first) std::pop_heap(open.begin(), open.end());
    const OpenLeaf leaf = open.back();
    open.pop_back();
    const auto [on_left, below, above, missing_left] = leaf.division;
    const int64_t left = add_leaf(leaf.rows.first(on_left), leaf.depth + 1);
    const int64_t right = add_leaf(leaf.rows.subspan(on_left), leaf.depth + 1);
    Node& node = tree.nodes[leaf.id];
    node.left = left, node.right = right;
    node.feature = leaf.split.feature, node.missing_left = missing_left;
    node.threshold = above ? leaf.split.drawn_threshold : INFINITY;
    if (above && rules.search != Search::kRandom) gaps.push_back({leaf.id, below, above});
  }
  // A loop of their own lets the cache misses overlap.
  for (const auto [id, below, above] : gaps) {
    const std::vector<float>& values = x.values(tree.nodes[id].feature);
    tree.nodes[id].threshold = values[below] / 2.0 + values[above] / 2.0;
  }
  if (rules.ccp_alpha > 0) tree.prune(rules.ccp_alpha);
  tree.renumber();
  return tree;
}

}  // namespace

std::vector<double> Bagging::draw(SplitMix& random) const {
  if (!draws) return weights ? std::vector(weights, weights + rows) : std::vector(rows, 1.0);
  std::vector<double> counts(rows);
  if (!weights) {
    for (int64_t i = 0; i < draws; ++i) ++counts[random.below(rows)];
    return counts;
  }
  std::vector<double> ends(rows);
  std::partial_sum(weights, weights + rows, ends.begin());
  for (int64_t i = 0; i < draws; ++i) {
    ++counts[std::upper_bound(ends.begin(), ends.end() - 1, random.uniform() * ends.back()) -
             ends.begin()];
  }
  return counts;
}

std::vector<GrownTree> grow_trees(const RankedFeatures& x, const Targets& y, const Bagging& bagging,
                                  const GrowthRules& rules, std::span<const uint64_t> seeds) {
  std::vector<GrownTree> trees(seeds.size());
  const double levels = std::min<double>(rules.max_depth, std::log2(x.rows + 1));
  const double cycles = 20 * levels * x.rows * rules.max_features;
  const int64_t count = std::ssize(seeds);
  std::atomic<int64_t> begun{0}, finished{0};
  Cancellation cancellation;
  // Threads take trees one by one, so that the caller knows when the last ones are in other hands.
  // It must go on listening for Ctrl-C until they are finished.
  parallel_for(count, cycles, [&](int64_t, int64_t) {
    try {
      for (int64_t i; (i = begun++) < count; ++finished) {
        cancellation.check();
        trees[i] = grow_tree(x, y, bagging, rules, seeds[i], cancellation);
      }
      while (finished < count) {
        cancellation.check();
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    } catch (const Cancellation::Cancelled&) {  // The thread that asked for it throws the cause.
    } catch (...) {
      cancellation.request();
      throw;
    }
  });
  return trees;
}

}  // namespace emery::trees
