#include "learn/trees/tree.h"

#include <algorithm>

#include "core/error.h"
#include "learn/trees/batches.h"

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
      steps_(nodes.size()),
      exceptions_(nodes.size(), {-1, false}),
      category_sets_(std::move(category_sets)),
      depths_(nodes.size()) {
  const int64_t count = std::ssize(nodes);
  EMERY_CHECK_AS(Value, count > 0 && count < INT32_MAX && features > 0 && features < INT32_MAX,
                 "Tree: needs from 1 to 2^31 nodes and features, but has ", count, " and ",
                 features);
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
    steps_[id] = {node.threshold, static_cast<uint32_t>(node.feature),
                  static_cast<uint32_t>(node.right - node.left)};
    exceptions_[id] = {static_cast<int32_t>(node.category_set), node.missing_left != 0};
    depths_[node.left] = depths_[node.right] = depths_[id] + 1;
    max_depth_ = std::max(max_depth_, depths_[node.left]);
    pending.push_back(node.right);
    pending.push_back(node.left);
  }
  EMERY_CHECK_AS(Value, pending.empty(), "Tree: node ", pending.back(), " has two parents");
}

// All rows go down one level at a time, so that their loads overlap and no branch depends on the
// data. Every few levels, those that have arrived drop out.
template <class T, class GoesLeft>
void Router::walk(const T* x, int rows, uint32_t* leaves, GoesLeft goes_left) const {
  constexpr int kLevelsPerRound = 5;
  const Step* const steps = steps_.data();
  const T* values[kMostRows];
  uint32_t nodes[kMostRows], walking[kMostRows];
  for (int row = 0; row < rows; ++row) nodes[row] = 0, walking[row] = row;
  for (int64_t count = rows, levels_left = max_depth_; count > 0;) {
    for (int64_t i = 0; i < count; ++i) values[i] = x + walking[i] * features_;
    for (int level = 0; level < kLevelsPerRound && levels_left > 0; ++level, --levels_left) {
      const auto next = [&](int64_t i) {
        const uint32_t id = nodes[i];
        const Step& step = steps[id];
        const uint32_t right = -uint32_t{!goes_left(values[i][step.feature], step, id)};
        return id + 1 + (step.skip & right);
      };
      for_each_fetched<4>(count, next, [&](int64_t i, uint32_t id) { nodes[i] = id; });
    }
    bool goes_on[kMostRows];
    for (int64_t i = 0; i < count; ++i) goes_on[i] = steps[nodes[i]].skip != kStay;
    int64_t kept = 0;
    for_each_fetched<4>(
        count, [&](int64_t i) { return std::pair(walking[i], goes_on[i]); },
        [&](int64_t i, std::pair<uint32_t, bool> item) {
          nodes[kept] = leaves[item.first] = nodes[i];
          walking[kept] = item.first;
          kept += item.second;
        });
    count = kept;
  }
}

template <class T>
void Router::find_leaves(const T* x, int rows, bool has_missing, uint32_t* leaves) const {
  if (!has_missing && category_sets_.empty()) {
    return walk(x, rows, leaves,
                [](double value, const Step& step, uint32_t) { return value <= step.threshold; });
  }
  walk(x, rows, leaves, [this](double value, const Step& step, uint32_t id) -> bool {
    const Exception& exception = exceptions_[id];
    if (exception.category_set < 0) {
      return (value <= step.threshold) | (std::isnan(value) & exception.missing_left);
    }
    if (!(value >= 0 && value < 8 * sizeof(CategorySet))) return exception.missing_left;
    return contains(category_sets_[exception.category_set], static_cast<unsigned>(value));
  });
}

template void Router::find_leaves(const float*, int, bool, uint32_t*) const;
template void Router::find_leaves(const double*, int, bool, uint32_t*) const;

}  // namespace emery::trees
