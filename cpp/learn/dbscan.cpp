#include "learn/dbscan.h"

#include <array>
#include <numeric>

#include "core/host.h"
#include "core/scratch.h"
#include "learn/concurrent_sets.h"
#include "learn/neighbours.h"

namespace emery {
namespace {

// Stands in for the neighbours of a row that is not core, and so spares most a second search.
struct FewNeighbours {
  int32_t count = 0;
  std::array<int32_t, 7> rows;

  bool is_whole() const { return count <= std::ssize(rows); }
};

template <class T>
class RadiusSearch {
 public:
  RadiusSearch(Points<T> points, Minkowski metric, double limit)
      : points_(points),
        test_(points.features, metric, limit),
        index_(NeighbourIndex<T>::build(points, metric)) {}

  void operator()(RowList rows, NeighbourReport report) const {
    if (std::ssize(rows) == points_.count) return search(points_, rows, report);
    std::vector<T> queries(rows.size() * points_.features);
    search(gather_points(points_, rows, queries.data()), rows, report);
  }

 private:
  void search(Points<T> queries, RowList rows, NeighbourReport report) const {
    const Neighbourhood wanted{.radius = test_.radius(), .ordered = false};
    index_->search(queries, wanted, [&](int64_t i, std::span<const Neighbour<T>> found) {
      const Scratch<int32_t> neighbours(found.size());
      size_t count = 0;
      for (const auto [power, row] : found) {
        neighbours[count] = row;
        count += test_.passes(power, queries[i], points_[row]);
      }
      report(rows[i], {neighbours.data(), count});
    });
  }

  Points<T> points_;
  NeighbourTest<T> test_;
  std::unique_ptr<NeighbourIndex<T>> index_;
};

}  // namespace

void dbscan_by_search(const DbscanProblem& problem,
                      FunctionRef<void(RowList, NeighbourReport)> search) {
  std::vector<int32_t> rows(problem.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<std::atomic<bool>> known_core(problem.rows);
  std::vector<FewNeighbours> few(problem.rows);
  ConcurrentSets clusters(problem.rows);
  // One search both counts and joins: each core row announces itself before it looks at its
  // neighbours, so of two core neighbours at least the later sees the other.
  search(rows, [&](int32_t row, RowList neighbours) {
    double weight = 0;
    for (const int32_t other : neighbours) weight += problem.weight(other);
    problem.core[row] = weight >= problem.least_weight;
    if (!problem.core[row]) {
      few[row].count = neighbours.size();
      if (few[row].is_whole()) std::ranges::copy(neighbours, few[row].rows.begin());
      return;
    }
    known_core[row] = true;
    int32_t root = row;
    for (const int32_t other : neighbours) {
      if (known_core[other] && clusters.find(other) != root) root = clusters.join(root, other);
    }
  });

  const auto attach = [&](int32_t row, RowList neighbours) {
    int32_t leader = problem.core[row] ? clusters.find(row) : problem.kNoise;
    for (const int32_t other : neighbours) {
      if (problem.core[other]) leader = std::min(leader, clusters.find(other));
    }
    problem.leaders[row] = leader;
  };
  rows.clear();
  for (int32_t row = 0; row < problem.rows; ++row) {
    few[row].is_whole() ? attach(row, RowList(few[row].rows).first(few[row].count))
                        : rows.push_back(row);
  }
  if (!rows.empty()) search(rows, attach);
}

template <class T>
void dbscan_points(const DbscanProblem& problem, Points<T> points, Minkowski metric) {
  if (try_dbscan_on_grid(problem, points, metric) || try_dbscan_by_pairs(problem, points, metric))
    return;
  dbscan_by_search(problem, RadiusSearch<T>(points, metric, problem.limit));
}

template <class T>
void dbscan_graph(const DbscanProblem& problem, DistanceGraph<T> graph) {
  const auto start = [=](int64_t row) {
    return graph.starts ? graph.starts[row] : row * problem.rows;
  };
  const T limit = static_cast<T>(problem.limit);
  const auto for_each_neighbour = [&](int32_t row, auto visit) {
    // A sparse matrix need not store its diagonal.
    bool lacks_self = graph.starts;
    for (int64_t first = start(row), end = start(row + 1), i = first; i < end; ++i) {
      const int32_t column = graph.starts ? graph.columns[i] : i - first;
      lacks_self &= column != row;
      if (graph.distances[i] <= limit) visit(column);
    }
    if (lacks_self) visit(row);
  };
  const double cycles = 10 + 2.0 * start(problem.rows) / problem.rows;
  parallel_for(problem.rows, cycles, [&](int64_t begin, int64_t end) {
    for (int32_t row = begin; row < end; ++row) {
      double weight = 0;
      for_each_neighbour(row, [&](int32_t other) { weight += problem.weight(other); });
      problem.core[row] = weight >= problem.least_weight;
      problem.leaders[row] = problem.kNoise;
    }
  });
  // Edges may lead one way only, so clusters are grown in order and not joined.
  std::vector<int32_t> frontier;
  for (int32_t leader = 0; leader < problem.rows; ++leader) {
    const auto claim = [&](int32_t row) {
      if (problem.leaders[row] != problem.kNoise) return;
      problem.leaders[row] = leader;
      if (problem.core[row]) frontier.push_back(row);
    };
    if (problem.core[leader]) claim(leader);
    while (!frontier.empty()) {
      const int32_t row = frontier.back();
      frontier.pop_back();
      for_each_neighbour(row, claim);
      if (row % 64 == 0) check_interrupt();
    }
  }
}

void number_clusters(const DbscanProblem& problem, int64_t* labels) {
  for (int32_t row = 0, count = 0; row < problem.rows; ++row) {
    if (problem.leaders[row] == row) labels[row] = count++;
  }
  for (int32_t row = 0; row < problem.rows; ++row)
    labels[row] = problem.leaders[row] == problem.kNoise ? -1 : labels[problem.leaders[row]];
}

template void dbscan_points(const DbscanProblem&, Points<float>, Minkowski);
template void dbscan_points(const DbscanProblem&, Points<double>, Minkowski);
template void dbscan_graph(const DbscanProblem&, DistanceGraph<float>);
template void dbscan_graph(const DbscanProblem&, DistanceGraph<double>);

}  // namespace emery
