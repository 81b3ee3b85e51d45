// Neighbour searches and kernel methods, which share a file because each costs seconds to compile.

#include "learn/neighbours.h"
#include "bindings/module.h"

#include <pybind11/stl.h>

#include "bindings/points.h"
#include "core/host.h"
#include "learn/kernel_matrix.h"
#include "learn/svm.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

// An index, and the array that it reads.
template <class T>
class BoundIndex {
 public:
  BoundIndex(const PointArray<T>& x, double p)
      : array_(x), points_(as_targets(x, as_points(x))), metric_{p} {
    EMERY_CHECK_AS(Value, p > 0, "neighbours: p must be positive, but is ", p);
    const LongCall unlocked;
    index_ = NeighbourIndex<T>::build(points_, metric_);
  }

  std::pair<PointArray<T>, PointArray<int64_t>> nearest(const PointArray<T>& x,
                                                        int64_t count) const {
    const Points<T> queries = as_targets(x, points_);
    EMERY_CHECK_AS(Value, count > 0 && count <= points_.count,
                   "neighbours: the count must be from 1 to ", points_.count, ", but is ", count);
    PointArray<T> distances({queries.count, count});
    PointArray<int64_t> rows({queries.count, count});
    T* distance = distances.mutable_data();
    int64_t* row = rows.mutable_data();
    index_->search(queries, {count}, [&](int64_t i, auto found) {
      unpack(found, distance + i * count, row + i * count);
    });
    return {distances, rows};
  }

  // Distances, rows, and where each query's start, as in a CSR matrix.
  std::tuple<PointArray<T>, PointArray<int64_t>, PointArray<int64_t>> within(const PointArray<T>& x,
                                                                             double radius) const {
    const Points<T> queries = as_targets(x, points_);
    std::vector<std::vector<Neighbour<T>>> lists(queries.count);
    index_->search(queries, {.radius = radius},
                   [&](int64_t i, auto found) { lists[i].assign(found.begin(), found.end()); });
    PointArray<int64_t> starts(queries.count + 1);
    int64_t* start = starts.mutable_data();
    start[0] = 0;
    for (int64_t i = 0; i < queries.count; ++i) start[i + 1] = start[i] + lists[i].size();
    PointArray<T> distances(start[queries.count]);
    PointArray<int64_t> rows(start[queries.count]);
    for (int64_t i = 0; i < queries.count; ++i)
      unpack(lists[i], distances.mutable_data() + start[i], rows.mutable_data() + start[i]);
    return {distances, rows, starts};
  }

 private:
  void unpack(std::span<const Neighbour<T>> found, T* distances, int64_t* rows) const {
    for (const Neighbour<T>& neighbour : found) {
      *distances++ = metric_.distance(neighbour.power);
      *rows++ = neighbour.row;
    }
  }

  PointArray<T> array_;
  Points<T> points_;
  Minkowski metric_;
  std::unique_ptr<NeighbourIndex<T>> index_;
};

template <class T>
void bind_index(py::module_& module, const char* name) {
  py::class_<BoundIndex<T>>(module, name)
      .def(py::init<const PointArray<T>&, double>(), "x"_a, "p"_a)
      .def("nearest", &BoundIndex<T>::nearest, "x"_a, "count"_a)
      .def("within", &BoundIndex<T>::within, "x"_a, "radius"_a);
}

// The kind's number, gamma, coef0 and the degree.
using KernelTuple = std::tuple<int, double, double, int64_t>;

KernelFunction as_kernel_function(const KernelTuple& given, KernelKind last = KernelKind::sigmoid) {
  const auto [kind, gamma, coef0, degree] = given;
  EMERY_CHECK_AS(Value, kind >= 0 && kind <= static_cast<int>(last), "kernels: no kind ", kind);
  return {static_cast<KernelKind>(kind), gamma, coef0, degree};
}

template <class T>
PointArray<T> kernel_values(const PointArray<T>& x, const PointArray<T>& y,
                            const KernelTuple& kernel) {
  const Points<T> points = as_points(x), targets = as_targets(y, points);
  PointArray<T> values({points.count, targets.count});
  kernel_matrix(points, targets, as_kernel_function(kernel), values.mutable_data());
  return values;
}

template <class T>
void apply_kernel_function(PointArray<T> values, const KernelTuple& kernel) {
  kernels<KernelFunctionKernels<T>>().apply(as_kernel_function(kernel), values.mutable_data(),
                                            values.size());
}

template <class T>
PointArray<T> weighted_kernel_sums(const PointArray<T>& x, const PointArray<T>& y,
                                   const KernelTuple& kernel, const PointArray<T>& w,
                                   const std::vector<int64_t>& bounds) {
  const Points<T> points = as_points(x), targets = as_targets(y, points), weights = as_points(w);
  EMERY_CHECK_AS(Value,
                 weights.features == targets.count && bounds.size() > 1 && bounds.front() == 0 &&
                     bounds.back() == targets.count && std::ranges::is_sorted(bounds),
                 "kernel sums: the weights and the bounds must cover ", targets.count, " targets");
  PointArray<T> sums({points.count, std::ssize(bounds) - 1, weights.count});
  kernel_sums(points, targets, as_kernel_function(kernel), weights, bounds, sums.mutable_data());
  return sums;
}

// A problem is its rows, and a matrix of its targets, lower bounds and upper bounds.
using SvmArrays = std::pair<PointArray<int32_t>, PointArray<double>>;
using SvmResult = std::tuple<PointArray<double>, PointArray<double>, double, int64_t, bool>;

template <class Input>
std::vector<SvmResult> solve_duals(const Input& x, const std::vector<SvmArrays>& given,
                                   const KernelTuple& kernel, double tol, int64_t max_iter,
                                   double cache_bytes) {
  const auto points = as_points(x);
  const KernelFunction function = as_kernel_function(kernel, KernelKind::precomputed);
  const int64_t usable = function.kind == KernelKind::precomputed
                             ? std::min(points.count, points.features)
                             : points.count;
  std::vector<SvmProblem> problems;
  std::vector<SvmResult> results;
  for (const auto& [rows, table] : given) {
    const Points<double> terms = as_points(table);
    const auto exists = [=](int32_t row) { return row >= 0 && row < usable; };
    EMERY_CHECK_AS(Value,
                   terms.count == 3 && rows.size() > 0 &&
                       std::all_of(rows.data(), rows.data() + rows.size(), exists),
                   "SVM: a problem needs three rows of terms, and points below ", usable);
    PointArray<double> weights(terms.features), fitted(rows.size());
    problems.push_back({{rows.data(), rows.size()},
                        terms.features,
                        terms[0],
                        terms[1],
                        terms[2],
                        weights.mutable_data(),
                        fitted.mutable_data()});
    results.emplace_back(weights, fitted, 0, 0, false);
  }
  solve_svms(points, problems, {function, tol, max_iter, cache_bytes});
  for (size_t i = 0; i < problems.size(); ++i) {
    auto& [weights, fitted, intercept, moves, converged] = results[i];
    intercept = problems[i].intercept, moves = problems[i].moves, converged = problems[i].converged;
  }
  return results;
}

template <class Input>
void bind_solver(py::module_& module) {
  module.def("solve_svms", solve_duals<Input>, "x"_a.noconvert(), "problems"_a, "kernel"_a, "tol"_a,
             "max_iter"_a, "cache_bytes"_a);
}

template <class T>
void bind_kernel_methods(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("apply_kernel", apply_kernel_function<T>, x, "kernel"_a);
  module.def("kernel_matrix", kernel_values<T>, x, "targets"_a, "kernel"_a);
  module.def("kernel_sums", weighted_kernel_sums<T>, x, "targets"_a, "kernel"_a, "weights"_a,
             "bounds"_a);
  bind_solver<PointArray<T>>(module);
}

}  // namespace

static const Bindings neighbour_bindings([](py::module_& module) {
  bind_index<float>(module, "NeighbourIndex32");
  bind_index<double>(module, "NeighbourIndex64");
  bind_kernel_methods<float>(module);
  bind_kernel_methods<double>(module);
  bind_solver<HeldSparsePoints<double>>(module);
});

}  // namespace emery
