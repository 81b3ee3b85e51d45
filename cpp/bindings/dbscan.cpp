// DBSCAN and the scores of clusters, which share a file because each costs seconds to compile.

#include "learn/dbscan.h"
#include "bindings/module.h"

#include "bindings/points.h"
#include "core/host.h"
#include "learn/cluster_scores.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

// Calls use(typed) with the array as float32 if it is so, and otherwise as float64.
template <class Use>
void with_real_array(const py::array& array, Use use) {
  PointArray<float>::check_(array) ? use(PointArray<float>(array)) : use(PointArray<double>(array));
}

bool all_below(const PointArray<int32_t>& indices, int64_t bound) {
  return std::all_of(indices.data(), indices.data() + indices.size(),
                     [=](int32_t index) { return index >= 0 && index < bound; });
}

// Returns the labels, and whether each row is core. Empty weights are all ones.
py::tuple run_dbscan(int64_t rows, const PointArray<double>& weights, double limit, double least,
                     FunctionRef<void(const DbscanProblem&)> solve) {
  EMERY_CHECK_AS(Value, rows > 0 && rows < INT32_MAX && (!weights.size() || weights.size() == rows),
                 "DBSCAN: needs from 1 to 2^31 - 2 rows, and a weight for each or none, but has ",
                 rows, " and ", weights.size());
  PointArray<bool> core(rows);
  PointArray<int64_t> labels(rows);
  std::vector<int32_t> leaders(rows);
  const DbscanProblem problem{static_cast<int32_t>(rows),
                              weights.size() ? weights.data() : nullptr,
                              limit,
                              least,
                              core.mutable_data(),
                              leaders.data()};
  solve(problem);
  number_clusters(problem, labels.mutable_data());
  return py::make_tuple(labels, core);
}

py::tuple cluster_points(const py::array& x, double p, const PointArray<double>& weights,
                         double limit, double least) {
  EMERY_CHECK_AS(Value, p > 0, "DBSCAN: p must be positive, but is ", p);
  return run_dbscan(py::len(x), weights, limit, least, [&](const DbscanProblem& problem) {
    with_real_array(x, [&](const auto& typed) {
      const auto points = as_points(typed);
      const LongCall unlocked;
      dbscan_points(problem, points, {p});
    });
  });
}

// Without any starts, the distances are a dense matrix.
py::tuple cluster_graph(const py::array& distances, const PointArray<int64_t>& starts,
                        const PointArray<int32_t>& columns, const PointArray<double>& weights,
                        double limit, double least) {
  const int64_t* start = starts.size() ? starts.data() : nullptr;
  const int64_t rows = start ? starts.size() - 1 : py::len(distances), stored = distances.size();
  EMERY_CHECK_AS(Value,
                 start ? start[0] == 0 && start[rows] == stored && columns.size() == stored &&
                             std::is_sorted(start, start + rows + 1) && all_below(columns, rows)
                       : stored == rows * rows,
                 "DBSCAN: the distances must form a square matrix of ", rows, " rows");
  return run_dbscan(rows, weights, limit, least, [&](const DbscanProblem& problem) {
    with_real_array(distances, [&]<class T>(const PointArray<T>& typed) {
      const LongCall unlocked;
      dbscan_graph<T>(problem, {typed.data(), start, columns.data()});
    });
  });
}

// mark(some rows) gives a boolean matrix (some rows, all rows) of neighbours. It is asked about
// `height` rows at a time.
py::tuple cluster_marks(const py::function& mark, int64_t rows, size_t height,
                        const PointArray<double>& weights, double least) {
  const auto search = [&](RowList wanted, NeighbourReport report) {
    std::vector<int32_t> neighbours(rows);
    while (!wanted.empty()) {
      const int64_t some = std::clamp<size_t>(height, 1, wanted.size());
      const PointArray<bool> marks(mark(PointArray<int32_t>(some, wanted.data())));
      EMERY_CHECK_AS(Value, marks.size() == some * rows, "DBSCAN: needs ", some * rows,
                     " marks, but has ", marks.size());
      const bool* is_near = marks.data();
      for (const int32_t row : wanted.first(some)) {
        size_t count = 0;
        for (int32_t other = 0; other < rows; ++other) {
          if (*is_near++) neighbours[count++] = other;
        }
        report(row, {neighbours.data(), count});
      }
      wanted = wanted.subspan(some);
    }
  };
  return run_dbscan(rows, weights, 0, least,
                    [&](const DbscanProblem& problem) { dbscan_by_search(problem, search); });
}

void check_clusters(const py::array& x, const PointArray<int32_t>& labels, int64_t clusters) {
  EMERY_CHECK_AS(Value, std::cmp_equal(py::len(x), labels.size()) && all_below(labels, clusters),
                 "cluster scores: each row needs a label below ", clusters);
}

py::tuple measure_scatter(const py::array& x, const PointArray<int32_t>& labels, int64_t clusters) {
  check_clusters(x, labels, clusters);
  PointArray<double> centres({clusters, int64_t{x.shape(1)}}), squares(labels.size());
  std::fill_n(centres.mutable_data(), centres.size(), 0);
  with_real_array(x, [&](const auto& typed) {
    cluster_scatter(as_points(typed), labels.data(), clusters, centres.mutable_data(),
                    squares.mutable_data());
  });
  return py::make_tuple(centres, squares);
}

py::tuple measure_silhouettes(const py::array& x, double p, bool squared,
                              const PointArray<int32_t>& labels, int64_t clusters) {
  check_clusters(x, labels, clusters);
  PointArray<double> own_sums(labels.size()), other_means(labels.size());
  with_real_array(x, [&]<class T>(const PointArray<T>& typed) {
    const SilhouetteProblem<T> problem{as_points(typed), {p}, squared, labels.data(), clusters};
    const LongCall unlocked;
    silhouette_terms(problem, own_sums.mutable_data(), other_means.mutable_data());
  });
  return py::make_tuple(own_sums, other_means);
}

}  // namespace

static const Bindings dbscan_bindings([](py::module_& module) {
  module.def("dbscan_points", cluster_points, "x"_a, "p"_a, "weights"_a, "limit"_a, "least"_a);
  module.def("dbscan_graph", cluster_graph, "distances"_a, "starts"_a, "columns"_a, "weights"_a,
             "limit"_a, "least"_a);
  module.def("dbscan_marks", cluster_marks, "mark"_a, "rows"_a, "height"_a, "weights"_a, "least"_a);
  module.def("cluster_scatter", measure_scatter, "x"_a, "labels"_a, "clusters"_a);
  module.def("silhouette_terms", measure_silhouettes, "x"_a, "p"_a, "squared"_a, "labels"_a,
             "clusters"_a);
});

}  // namespace emery
