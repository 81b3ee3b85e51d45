#include "core/host.h"
#include "learn/hierarchy/search.h"
#include "learn/kd_tree.h"

namespace emery {
namespace {

class GroupedTree {
 public:
  GroupedTree(const GroupedPoints& data, std::span<const int32_t> rows)
      : data_(data),
        tree_(data.points, {rows.data(), std::ssize(rows)}),
        summaries_(2 * tree_.first_leaf()) {
    for (int64_t node = std::ssize(summaries_) - 1; node > 0; --node) {
      if (node < tree_.first_leaf()) {
        summaries_[node] = summaries_[2 * node].with(summaries_[2 * node + 1]);
        continue;
      }
      const auto members = tree_.members(node);
      summaries_[node] = summarise(members[0].row);
      for (const auto& member : members)
        summaries_[node] = summaries_[node].with(summarise(member.row));
    }
  }

  // Leaf by leaf, so that consecutive searches read the same nodes.
  void find(std::span<const int32_t> queries, Link* links) const {
    std::vector<bool> wanted(data_.points.count);
    for (const int32_t row : queries) wanted[row] = true;
    const int64_t leaves = tree_.first_leaf();
    const double cycles = 500 * std::exp2(tree_.features()) * queries.size() / leaves;
    parallel_for(leaves, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t leaf = leaves + begin; leaf < leaves + end; ++leaf) {
        for (const auto& member : tree_.members(leaf)) {
          if (wanted[member.row]) visit(1, member.row, links[member.row]);
        }
        check_interrupt();
      }
    });
  }

 private:
  struct Summary {
    static constexpr int32_t kMixed = -1;
    double heaviest;
    int32_t group;

    Summary with(Summary other) const {
      return {std::max(heaviest, other.heaviest), group == other.group ? group : kMixed};
    }
  };
  static constexpr auto kAddSquare = [](double sum, double gap) { return sum + gap * gap; };

  Summary summarise(int32_t row) const { return {data_.weights[row], data_.groups[row]}; }

  void visit(int64_t node, int32_t own, Link& link) const {
    const double *query = data_.points[own], weight = data_.weights[own];
    const int32_t group = data_.groups[own];
    if (summaries_[node].group == group) return;
    if (node >= tree_.first_leaf()) {
      const double most_weight = weight + summaries_[node].heaviest;
      return tree_.measure(node, query, kAddSquare, [&](double square, int32_t row) {
        if (square <= link.cost * most_weight && data_.groups[row] != group)
          link.offer(own, {square / (weight + data_.weights[row]), row});
      });
    }
    const auto least_cost = [&](int64_t child) {
      return tree_.bound(child, query, kAddSquare).power / (weight + summaries_[child].heaviest);
    };
    const double costs[] = {least_cost(2 * node), least_cost(2 * node + 1)};
    const int nearer = costs[1] < costs[0];
    if (costs[nearer] <= link.cost) visit(2 * node + nearer, own, link);
    if (costs[1 - nearer] <= link.cost) visit(2 * node + 1 - nearer, own, link);
  }

  GroupedPoints data_;
  KdTree<double> tree_;
  std::vector<Summary> summaries_;  // [node]
};

}  // namespace

void find_links_in_tree(const GroupedPoints& data, std::span<const int32_t> rows,
                        std::span<const int32_t> queries, Link* links) {
  GroupedTree(data, rows).find(queries, links);
}

}  // namespace emery
