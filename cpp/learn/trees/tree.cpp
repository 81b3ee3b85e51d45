#include "learn/trees/tree.h"

#include <algorithm>
#include <bit>

#include "core/error.h"

namespace emery::trees {

void GrownTree::prune(double alpha) {
  std::vector<double> least_cost(nodes.size());
  for (int64_t id = std::ssize(nodes) - 1; id >= 0; --id) {
    Node& node = nodes[id];
    least_cost[id] = node.impurity * node.weight / nodes[0].weight + alpha;
    if (node.is_leaf()) continue;
    const double branch_cost = least_cost[node.left] + least_cost[node.right];
    // An alpha from the pruning path is a tie, which rounding must not decide.
    if (branch_cost < least_cost[id] * (1 - 1e-12)) {
      least_cost[id] = branch_cost;
    } else {
      node = {.samples = node.samples, .weight = node.weight, .impurity = node.impurity};
    }
  }
}

void GrownTree::renumber() {
  std::vector<int64_t> order, new_id(nodes.size()), pending{0};
  while (!pending.empty()) {
    const int64_t id = pending.back();
    pending.pop_back();
    new_id[id] = std::ssize(order);
    order.push_back(id);
    if (nodes[id].is_leaf()) continue;
    pending.push_back(nodes[id].right);
    pending.push_back(nodes[id].left);
  }
  std::vector<Node> new_nodes(order.size());
  std::vector<double> new_values(order.size() * width);
  for (const int64_t id : order) {
    Node& node = new_nodes[new_id[id]] = nodes[id];
    if (!node.is_leaf()) node.left = new_id[node.left], node.right = new_id[node.right];
    std::copy_n(&values[id * width], width, &new_values[new_id[id] * width]);
  }
  nodes = std::move(new_nodes);
  values = std::move(new_values);
}

Router::Router(std::span<const Node> nodes, std::vector<CategorySet> category_sets,
               int64_t features)
    : features_(features),
      exceptions_(nodes.size(), {-1, false}),
      category_sets_(std::move(category_sets)) {
  const int64_t count = std::ssize(nodes);
  EMERY_CHECK_AS(
      Value,
      count > 0 && count < INT32_MAX / Step<double>::kBytes && features > 0 && features < INT32_MAX,
      "Tree: needs from 1 to 2^27 nodes and 2^31 features, but has ", count, " and ", features);
  std::vector<int64_t> pending{0};
  for (int64_t id = 0; id < count; ++id) {
    EMERY_CHECK_AS(Value, !pending.empty() && pending.back() == id,
                   "Tree: the children must number the nodes depth first, but skip node ", id);
    pending.pop_back();
    const Node& node = nodes[id];
    if (node.left == -1 && node.right == -1) continue;
    EMERY_CHECK_AS(Value, node.left == id + 1 && node.right > node.left && node.right < count,
                   "Tree: the children of node ", id, " must follow it among the ", count,
                   " nodes, but are ", node.left, " and ", node.right);
    EMERY_CHECK_AS(Value, node.feature >= 0 && node.feature < features, "Tree: there are ",
                   features, " features, but node ", id, " reads feature ", node.feature);
    EMERY_CHECK_AS(Value, node.category_set >= -1 && node.category_set < std::ssize(category_sets_),
                   "Tree: there are ", category_sets_.size(), " category sets, but node ", id,
                   " reads set ", node.category_set);
    exceptions_[id] = {static_cast<int32_t>(node.category_set), node.missing_left != 0};
    pending.push_back(node.right);
    pending.push_back(node.left);
  }
  EMERY_CHECK_AS(Value, pending.empty(), "Tree: node ", pending.back(), " has two parents");
  pack<float>(nodes);
  pack<double>(nodes);
  max_depth_ = std::ranges::max(depths());
}

template <class T>
void Router::pack(std::span<const Node> nodes) {
  static_assert(sizeof(Step<T>) == Step<T>::kBytes);
  auto& steps = std::get<std::vector<Step<T>>>(steps_);
  steps.resize(nodes.size());
  for (size_t id = 0; id < nodes.size(); ++id) {
    const Node& node = nodes[id];
    if (node.is_leaf()) continue;
    // Rounded down, a threshold parts the values of T just as it did.
    const T nearest = node.category_set < 0 ? node.threshold : NAN;
    steps[id] = {nearest > node.threshold ? std::nextafter(nearest, -T{INFINITY}) : nearest,
                 static_cast<uint32_t>(node.feature),
                 static_cast<int32_t>((node.right - node.left) * Step<T>::kBytes)};
  }
}

std::vector<int64_t> Router::depths() const {
  std::vector<int64_t> depths(size());
  for (int64_t id = 0; id < size(); ++id) {
    const int32_t skip = root<double>()[id].skip / Step<double>::kBytes;
    if (skip > 0) depths[id + 1] = depths[id + 1 + skip] = depths[id] + 1;
  }
  return depths;
}

// A group of walks goes down one level at a time, so that their loads overlap and no branch depends
// on the data. Every few levels, those that have arrived drop out.
template <class T, class GoesLeft>
void Router::walk(std::span<const Router* const> trees, const T* x, int rows, uint32_t* leaves,
                  GoesLeft goes_left) {
  constexpr int kGroup = 8;  // Their steps stay in registers.
  constexpr int64_t kLevelsPerRound = 4;
  // By the number of a walk.
  const Router* owners[kMostWalks];
  const Step<T>* reached[kMostWalks];
  // For those that are still under way.
  uint32_t numbers[kMostWalks + kGroup];
  const T* values[kMostWalks + kGroup];
  const Step<T>* steps[kMostWalks + kGroup];

  int64_t count = 0, levels_left = 0;
  for (const Router* tree : trees) {
    levels_left = std::max(levels_left, tree->max_depth_);
    const Step<T>* const root = tree->root<T>();
    const int64_t features = tree->features_;
    for (int row = 0; row < rows; ++row, ++count) {
      owners[count] = tree, numbers[count] = count;
      steps[count] = root, values[count] = x + row * features;
    }
  }
  // Few rows arrive much sooner than they would in a balanced tree of this size.
  int64_t levels =
      std::max<int64_t>(std::bit_width<uint64_t>(trees[0]->size()) - 3, kLevelsPerRound);
  for (; count > 0; levels = kLevelsPerRound) {
    levels = std::min(levels, levels_left);
    levels_left -= levels;
    for (int64_t i = count; i % kGroup; ++i) {  // The last group is filled with copies.
      numbers[i] = numbers[0], steps[i] = steps[0], values[i] = values[0];
    }
    for (int64_t first = 0; first < count; first += kGroup) {
      const Step<T>* group[kGroup];
#pragma GCC unroll kGroup
      for (int k = 0; k < kGroup; ++k) group[k] = steps[first + k];
      for (int64_t level = 0; level < levels; ++level) {
#pragma GCC unroll kGroup
        for (int k = 0; k < kGroup; ++k) {
          const Step<T>* const step = group[k];
          const bool left =
              goes_left(values[first + k][step->feature], step, owners[numbers[first + k]]);
          group[k] = reinterpret_cast<const Step<T>*>(reinterpret_cast<const char*>(step + 1) +
                                                      (step->skip & -int32_t{!left}));
        }
      }
#pragma GCC unroll kGroup
      for (int k = 0; k < kGroup; ++k) steps[first + k] = group[k];
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Step<T>* const step = steps[i];
      const uint32_t number = numbers[i];
      reached[number] = step;
      numbers[kept] = number, steps[kept] = step, values[kept] = values[i];
      kept += step->skip > 0;
    }
    count = kept;
  }
  for (const Step<T>* const* step = reached; const Router* tree : trees) {
    const Step<T>* const root = tree->root<T>();
    for (int row = 0; row < rows; ++row) *leaves++ = *step++ - root;
  }
}

template <class T>
void Router::find_leaves(std::span<const Router* const> trees, const T* x, int rows,
                         bool has_missing, uint32_t* leaves) {
  const auto is_numeric = [](const Router* tree) { return tree->category_sets_.empty(); };
  if (!has_missing && std::ranges::all_of(trees, is_numeric)) {
    return walk(trees, x, rows, leaves, [](T value, const Step<T>* step, const Router*) {
      return value <= step->threshold;
    });
  }
  const auto goes_left = [](T value, const Step<T>* step, const Router* tree) -> bool {
    const Exception& exception = tree->exceptions_[step - tree->root<T>()];
    if (exception.category_set < 0) {
      return (value <= step->threshold) | (std::isnan(value) & exception.missing_left);
    }
    if (!(value >= 0 && value < 8 * sizeof(CategorySet))) return exception.missing_left;
    return contains(tree->category_sets_[exception.category_set], static_cast<unsigned>(value));
  };
  if (has_missing) return walk(trees, x, rows, leaves, goes_left);
  // Only leaves and splits on categories lack a threshold, so the others need no second look-up.
  walk(trees, x, rows, leaves, [&](T value, const Step<T>* step, const Router* tree) {
    if ((step->skip & -int32_t{std::isnan(step->threshold)}) > 0) [[unlikely]]
      return goes_left(value, step, tree);
    return value <= step->threshold;
  });
}

template void Router::find_leaves(std::span<const Router* const>, const float*, int, bool,
                                  uint32_t*);
template void Router::find_leaves(std::span<const Router* const>, const double*, int, bool,
                                  uint32_t*);

}  // namespace emery::trees
