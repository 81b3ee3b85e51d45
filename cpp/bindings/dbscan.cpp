#include "learn/dbscan.h"
#include "bindings/module.h"

#include "bindings/points.h"
#include "core/host.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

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
                             std::is_sorted(start, start + rows + 1) && are_indices(columns, rows)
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

}  // namespace

static const Bindings dbscan_bindings([](py::module_& module) {
  module.def("dbscan_points", cluster_points, "x"_a, "p"_a, "weights"_a, "limit"_a, "least"_a);
  module.def("dbscan_graph", cluster_graph, "distances"_a, "starts"_a, "columns"_a, "weights"_a,
             "limit"_a, "least"_a);
  module.def("dbscan_marks", cluster_marks, "mark"_a, "rows"_a, "height"_a, "weights"_a, "least"_a);
});

}  // namespace emery
