#include "learn/kmeans.h"
#include "bindings/module.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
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

// `shard` is None, or has `index`, `count`, `is_empty` and `add_up(array)`. It must outlive the
// result.
Shards as_shards(py::handle shard) {
  if (shard.is_none()) return {};
  return {shard.attr("index").cast<int64_t>(), shard.attr("count").cast<int64_t>(),
          shard.attr("is_empty").cast<bool>(), [shard](std::span<double> values) {
            const py::gil_scoped_acquire locked;
            // With a base, the array is a view of the values and not a copy.
            shard.attr("add_up")(Array<double>(values.size(), values.data(), shard));
          }};
}

template <template <class> class Rows, class T>
Points<T> as_centres(const Array<T>& centres, Rows<T> points) {
  return as_targets(centres, Points<T>{nullptr, points.count, points.features});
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

template <class Input>
Array<int64_t> seed(const Input& x, const Weights& weights, int64_t trials,
                    const Array<double>& draws, const py::object& shard) {
  const auto points = as_points(x);
  EMERY_CHECK_AS(Value, trials > 0 && draws.size() > 0 && (draws.size() - 1) % trials == 0,
                 "k-means++: needs one draw and then ", trials, " for each further seed, but has ",
                 draws.size());
  Array<int64_t> rows(1 + (draws.size() - 1) / trials);
  seed_kmeans(points, as_weights(weights, points.count), rows.size(), trials, draws.data(),
              rows.mutable_data(), as_shards(shard));
  return rows;
}

template <class Input, class T>
std::tuple<Array<T>, Array<int32_t>, double, int64_t, int64_t> lloyd(const Input& x,
                                                                     const Weights& weights,
                                                                     const Array<T>& start,
                                                                     int64_t max_iter, double tol,
                                                                     const py::object& shard) {
  const auto points = as_points(x);
  const Points<T> initial = as_centres(start, points);
  Array<T> centres({initial.count, initial.features}, initial.data);
  Array<int32_t> labels(points.count);
  const LloydResult result =
      run_lloyd(points, as_weights(weights, points.count), initial.count, centres.mutable_data(),
                labels.mutable_data(), {max_iter, tol}, as_shards(shard));
  return {centres, labels, result.inertia, result.iterations, result.clusters_used};
}

template <class Input, class T>
std::pair<Array<int32_t>, double> nearest_centres(const Input& x, const Weights& weights,
                                                  const Array<T>& centres) {
  const auto points = as_points(x);
  Array<int32_t> labels(points.count);
  return {labels, label_points(points, as_weights(weights, points.count),
                               as_centres(centres, points), labels.mutable_data())};
}

template <class Input, class T>
std::pair<double, double> batch_step(const Input& x, const std::optional<Array<int64_t>>& rows,
                                     const Weights& weights, Array<T>& centres,
                                     Array<double>& masses) {
  const auto points = as_points(x);
  const int64_t clusters = as_centres(centres, points).count;
  const int64_t count = rows ? rows->size() : points.count;
  EMERY_CHECK_AS(Value, masses.size() == clusters, "k-means: ", clusters,
                 " centres need as many masses, but have ", masses.size());
  EMERY_CHECK_AS(Value, count > 0 && (!rows || are_indices(*rows, points.count)),
                 "k-means: a batch must list some of the ", points.count, " rows");
  const BatchResult result =
      learn_batch(points, rows ? rows->data() : nullptr, count, as_weights(weights, count),
                  clusters, centres.mutable_data(), masses.mutable_data());
  return {result.inertia, result.move};
}

template <class Input, class T>
void bind_kmeans(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  const py::arg_v shard = "shard"_a = py::none();
  module.def("kmeans_seed", seed<Input>, x, "weights"_a, "trials"_a, "draws"_a, shard);
  module.def("kmeans_lloyd", lloyd<Input, T>, x, "weights"_a, "centres"_a, "max_iter"_a, "tol"_a,
             shard);
  module.def("kmeans_label", nearest_centres<Input, T>, x, "weights"_a, "centres"_a);
  module.def("kmeans_batch", batch_step<Input, T>, x, "rows"_a, "weights"_a,
             "centres"_a.noconvert(), "masses"_a.noconvert());
}

template <class T>
void bind_for(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("all_finite", is_finite<T>, x);
  module.def("nearest_targets", nearest<T>, x, "targets"_a);
  module.def("minkowski_distances", distances<T>, x, "targets"_a, "p"_a = 2.0);
  bind_kmeans<Array<T>, T>(module);
  bind_kmeans<HeldSparsePoints<T>, T>(module);
}

}  // namespace

static const Bindings kmeans_bindings([](py::module_& module) {
  bind_for<float>(module);
  bind_for<double>(module);
});

}  // namespace emery
