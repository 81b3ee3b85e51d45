#include "learn/cluster_scores.h"
#include "bindings/module.h"

#include "bindings/points.h"
#include "core/host.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

void check_clusters(const py::array& x, const PointArray<int32_t>& labels, int64_t clusters) {
  EMERY_CHECK_AS(Value, std::cmp_equal(py::len(x), labels.size()) && are_indices(labels, clusters),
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

static const Bindings cluster_score_bindings([](py::module_& module) {
  module.def("cluster_scatter", measure_scatter, "x"_a, "labels"_a, "clusters"_a);
  module.def("silhouette_terms", measure_silhouettes, "x"_a, "p"_a, "squared"_a, "labels"_a,
             "clusters"_a);
});

}  // namespace emery
