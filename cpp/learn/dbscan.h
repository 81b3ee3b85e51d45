#pragma once

// DBSCAN in memory linear in the rows. A row is core if its neighbours, itself among them, weigh
// enough. Clusters are the connected sets of core rows. Any other row joins the earliest cluster
// that has a core row among its neighbours.

#include <span>

#include "learn/distances.h"

namespace emery {

struct DbscanProblem {
  static constexpr int32_t kNoise = INT32_MAX;

  int32_t rows;
  const double* weights;  // Null for all ones.
  double limit;           // Neighbours are no further apart: a power, for a Minkowski metric.
  double least_weight;

  // The results. A row's leader is the first core row of its cluster, or kNoise.
  bool* core;
  int32_t* leaders;

  double weight(int32_t row) const { return weights ? weights[row] : 1; }
};

// The power of a distance in float64, which decides whether two points are neighbours.
template <class T>
double exact_power(const T* x, const T* y, int64_t features, Minkowski metric) {
  double power = 0;
  for (int64_t f = 0; f < features; ++f) {
    const double gap = std::abs(static_cast<double>(x[f]) - y[f]);
    power = metric.p == 2          ? power + gap * gap
            : metric.p == 1        ? power + gap
            : std::isinf(metric.p) ? std::max(power, gap)
                                   : power + std::pow(gap, metric.p);
  }
  return power;
}

// Lets a search work in T: it looks a little beyond the limit, and float64 settles the close calls.
template <class T>
class NeighbourTest {
 public:
  NeighbourTest(int64_t features, Minkowski metric, double limit)
      : features_(features), metric_(metric), limit_(limit) {
    const double amplified = std::isinf(metric.p) ? 0 : metric.p;
    const double error = (features + amplified + 4) * DistanceBounds<T>::kEpsilon;
    const double underflow = features * double{std::numeric_limits<T>::min()};
    surely_in_ = limit * (1 - error) - underflow;
    surely_out_ = limit * (1 + 2 * error) + underflow;
  }

  double radius() const { return metric_.distance(surely_out_); }

  bool passes(T power, const T* x, const T* y) const {
    return power < surely_in_ || (power <= static_cast<T>(surely_out_) &&
                                  exact_power(x, y, features_, metric_) <= limit_);
  }

 private:
  int64_t features_;
  Minkowski metric_;
  double limit_, surely_in_, surely_out_;
};

template <class T>
void dbscan_points(const DbscanProblem& problem, Points<T> points, Minkowski metric);

// Each does nothing, and returns false, unless the problem suits it.
template <class T>
bool try_dbscan_on_grid(const DbscanProblem& problem, Points<T> points, Minkowski metric);
template <class T>
bool try_dbscan_by_pairs(const DbscanProblem& problem, Points<T> points, Minkowski metric);

// A search calls report(row, neighbours) once for each of the given rows, from any thread.
// Being neighbours must be mutual.
using RowList = std::span<const int32_t>;
using NeighbourReport = FunctionRef<void(int32_t, RowList)>;
void dbscan_by_search(const DbscanProblem& problem,
                      FunctionRef<void(RowList, NeighbourReport)> search);

// A square matrix of distances, which need not be symmetric: CSR or, without `starts`, dense.
template <class T>
struct DistanceGraph {
  const T* distances;
  const int64_t* starts;
  const int32_t* columns;
};

template <class T>
void dbscan_graph(const DbscanProblem& problem, DistanceGraph<T> graph);

// Numbers the clusters in the order of their leaders. Noise is -1.
void number_clusters(const DbscanProblem& problem, int64_t* labels);

}  // namespace emery
