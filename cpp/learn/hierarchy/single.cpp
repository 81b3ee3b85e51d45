// Single linkage, whose merges are the edges of a minimum spanning tree.

#include "core/host.h"
#include "learn/concurrent_sets.h"
#include "learn/hierarchy/search.h"

namespace emery {
namespace {

// Boruvka's algorithm: in each round, every group of points takes its shortest edge to another.
class SpanningForest {
 public:
  SpanningForest(Points<double> points, std::vector<int32_t> rows)
      : points_(points),
        rows_(std::move(rows)),
        weights_(points.count, 0.5),  // Which makes a link's cost its squared length.
        groups_(points.count),
        links_(points.count, {.cost = 0}),
        sets_(points.count) {}

  // Appends a round's edges, with their squared lengths.
  void grow(Merges& edges) {
    const int32_t largest = regroup();
    const LinkSearch search({points_, weights_.data(), groups_.data()}, rows_);
    // The largest group can wait for the others to reach it. In those, what a sample of the points
    // finds limits the searches of the rest, and spares many of them.
    for (const size_t stride : {16, 1}) {
      find_shortest();
      std::vector<int32_t> queries;
      for (size_t i = 0; i < rows_.size(); i += stride) {
        const int32_t row = rows_[i], group = groups_[row];
        const double limit = shortest_[group].height;
        if (group == largest || links_[row].other != Link::kNone || links_[row].cost >= limit)
          continue;
        links_[row].cost = limit;
        queries.push_back(row);
      }
      search.find(queries, links_.data());
    }
    find_shortest();
    for (const int32_t group : rows_) {
      const Merge& edge = shortest_[group];
      if (group == largest || edge.second == Link::kNone) continue;
      // Only tied edges can close a cycle, so any one of them may be left out.
      if (sets_.find(edge.first) == sets_.find(edge.second)) continue;
      sets_.join(edge.first, edge.second);
      edges.push_back(edge);
    }
  }

 private:
  // Drops the links that now lie within a group, and returns the largest group.
  int32_t regroup() {
    std::vector<int32_t> sizes(points_.count);
    for (const int32_t row : rows_) ++sizes[groups_[row] = sets_.find(row)];
    for (const int32_t row : rows_) {
      int32_t& other = links_[row].other;
      if (other != Link::kNone && groups_[other] == groups_[row]) other = Link::kNone;
    }
    return std::ranges::max_element(sizes) - sizes.begin();
  }

  void find_shortest() {
    shortest_.assign(points_.count, {Link::kNone, Link::kNone, Link{}.cost});
    for (const int32_t row : rows_) {
      const auto [cost, other] = links_[row];
      Merge& shortest = shortest_[groups_[row]];
      if (other != Link::kNone && cost < shortest.height) shortest = {row, other, cost};
    }
  }

  Points<double> points_;
  std::vector<int32_t> rows_;
  std::vector<double> weights_;
  std::vector<int32_t> groups_;
  std::vector<Link> links_;  // One that leads nowhere holds a lower bound on the cost.
  Merges shortest_;          // [group]
  ConcurrentSets sets_;
};

// Prim's algorithm, which measures each pair once, for metrics that cannot be screened.
// `add(distance, gap)` folds in one feature.
void grow_by_prim(Points<double> points, std::span<const int32_t> rows, auto add, Merges& edges) {
  constexpr int64_t kWidth = 16;  // A panel's sums stay in registers.
  const int64_t features = points.features;
  int64_t outside = std::ssize(rows) - 1;
  // For the points outside the tree: coordinates as [panel][feature][point], and shortest edges.
  std::vector<double> panels(round_up(outside, kWidth) * features);
  Merges shortest(outside);
  std::vector<std::pair<double, int64_t>> leaders(divide_up(outside, kWidth));  // [panel]
  const auto place = [&](int64_t i, Merge edge) {
    shortest[i] = edge;
    double* values = &panels[i / kWidth * kWidth * features + i % kWidth];
    for (int64_t f = 0; f < features; ++f) values[f * kWidth] = points[edge.second][f];
  };
  const auto relax = [&](int64_t panel, int32_t newest) {
    double distances[kWidth] = {};
    const double* values = &panels[panel * kWidth * features];
    for (int64_t f = 0; f < features; ++f, values += kWidth) {
      const double coordinate = points[newest][f];
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) distances[i] = add(distances[i], coordinate - values[i]);
    }
    std::pair<double, int64_t> leader{Link{}.cost, 0};
    for (int64_t i = panel * kWidth; i < std::min(outside, (panel + 1) * kWidth); ++i) {
      Merge& edge = shortest[i];
      if (distances[i % kWidth] < edge.height) edge = {newest, edge.second, distances[i % kWidth]};
      leader.second = edge.height < leader.first ? i : leader.second;
      leader.first = std::min(leader.first, edge.height);
    }
    leaders[panel] = leader;
  };
  for (int64_t i = 0; i < outside; ++i) place(i, {Link::kNone, rows[i + 1], Link{}.cost});
  for (int32_t newest = rows[0]; outside > 0; check_interrupt()) {
    leaders.resize(divide_up(outside, kWidth));
    parallel_for(std::ssize(leaders), kWidth * point_cycles(features), [&](int64_t i, int64_t end) {
      for (; i < end; ++i) relax(i, newest);
    });
    const int64_t next = std::ranges::min(leaders).second;
    edges.push_back(shortest[next]);
    newest = shortest[next].second;
    place(next, shortest[--outside]);
  }
}

// Peels off leaves other than row 0. A leaf's one edge is the exclusive or of those it has left.
void direct_from_first_row(Merges& edges) {
  std::vector<int32_t> degrees(edges.size() + 1), remaining(edges.size() + 1);
  for (int32_t i = 0; i < std::ssize(edges); ++i) {
    for (const int32_t row : {edges[i].first, edges[i].second}) ++degrees[row], remaining[row] ^= i;
  }
  for (int32_t start = 1; start < std::ssize(degrees); ++start) {
    for (int32_t leaf = start; leaf != 0 && degrees[leaf] == 1;) {
      Merge& edge = edges[remaining[leaf]];
      if (edge.first == leaf) std::swap(edge.first, edge.second);
      --degrees[leaf], --degrees[edge.first];
      remaining[edge.first] ^= remaining[leaf];
      leaf = edge.first;
    }
  }
}

}  // namespace

Merges spanning_tree(Points<double> points, Minkowski metric) {
  Merges edges;
  const std::vector<int32_t> distinct = merge_copies(points, edges);
  if (metric.p == 2) {
    for (SpanningForest forest(points, distinct); std::ssize(edges) < points.count - 1;)
      forest.grow(edges);
  } else if (metric.p == 1) {
    const auto add = [](double sum, double gap) { return sum + std::abs(gap); };
    grow_by_prim(points, distinct, add, edges);
  } else {
    const auto add = [](double most, double gap) { return std::max(most, std::abs(gap)); };
    grow_by_prim(points, distinct, add, edges);
  }
  for (Merge& edge : edges) edge.height = metric.distance(edge.height);
  direct_from_first_row(edges);
  return edges;
}

}  // namespace emery
