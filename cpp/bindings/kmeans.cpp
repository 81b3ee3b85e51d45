#include "learn/kmeans.h"
#include "bindings/module.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>
#include <tuple>

#include "bindings/points.h"
#include "core/error.h"
#include "kernels/finite.h"
#include "learn/distances.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using Weights = std::optional<Array<double>>;

const double* as_weights(const Weights& weights, int64_t rows) {
  if (!weights) return nullptr;
  EMERY_CHECK_AS(Value, weights->size() == rows, "k-means: ", rows,
                 " points need as many weights, but have ", weights->size());
  return weights->data();
}

template <class T>
bool is_finite(const Array<T>& x) {
  return kernels<FiniteKernels<T>>().all_finite(x.data(), x.size());
}

template <class T>
Array<int32_t> nearest(const Array<T>& x, const Array<T>& targets) {
  const Points<T> points = as_points(x);
  Array<int32_t> labels(points.count);
  find_nearest(points, as_targets(targets, points), {labels.mutable_data()});
  return labels;
}

template <class T>
Array<T> distances(const Array<T>& x, const Array<T>& y, double p) {
  const Points<T> points = as_points(x), targets = as_targets(y, points);
  Array<T> result({points.count, targets.count});
  pairwise_distances(points, targets, result.mutable_data(), {p});
  return result;
}

template <class T>
Array<int64_t> seed(const Array<T>& x, const Weights& weights, int64_t trials,
                    const Array<double>& draws) {
  const Points<T> points = as_points(x);
  EMERY_CHECK_AS(Value, trials > 0 && draws.size() > 0 && (draws.size() - 1) % trials == 0,
                 "k-means++: needs one draw and then ", trials, " for each further seed, but has ",
                 draws.size());
  Array<int64_t> rows(1 + (draws.size() - 1) / trials);
  seed_kmeans(points, as_weights(weights, points.count), rows.size(), trials, draws.data(),
              rows.mutable_data());
  return rows;
}

template <class T>
std::tuple<Array<T>, Array<int32_t>, double, int64_t, int64_t> lloyd(const Array<T>& x,
                                                                     const Weights& weights,
                                                                     const Array<T>& start,
                                                                     int64_t max_iter, double tol) {
  const Points<T> points = as_points(x), initial = as_targets(start, points);
  Array<T> centres({initial.count, initial.features}, initial.data);
  Array<int32_t> labels(points.count);
  const LloydResult result =
      run_lloyd(points, as_weights(weights, points.count), initial.count, centres.mutable_data(),
                labels.mutable_data(), {max_iter, tol});
  return {centres, labels, result.inertia, result.iterations, result.clusters_used};
}

template <class T>
double nearest_inertia(const Array<T>& x, const Weights& weights, const Array<T>& centres) {
  const Points<T> points = as_points(x);
  return inertia(points, as_weights(weights, points.count), as_targets(centres, points),
                 nearest(x, centres).data());
}

template <class T>
void bind_for(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("all_finite", is_finite<T>, x);
  module.def("nearest_targets", nearest<T>, x, "targets"_a);
  module.def("minkowski_distances", distances<T>, x, "targets"_a, "p"_a = 2.0);
  module.def("kmeans_seed", seed<T>, x, "weights"_a, "trials"_a, "draws"_a);
  module.def("kmeans_lloyd", lloyd<T>, x, "weights"_a, "centres"_a, "max_iter"_a, "tol"_a);
  module.def("kmeans_inertia", nearest_inertia<T>, x, "weights"_a, "centres"_a);
}

}  // namespace

static const Bindings kmeans_bindings([](py::module_& module) {
  bind_for<float>(module);
  bind_for<double>(module);
});

}  // namespace emery
