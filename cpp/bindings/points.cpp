#include "bindings/points.h"

#include "learn/sparse_distances.h"
#include "learn/sparse_pairs.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

template <class T>
PointArray<T> sparse_distances(const HeldSparsePoints<T>& x, const PointArray<T>& y) {
  const SparsePoints<T> points = as_points(x);
  const Points<T> targets = as_targets(y, Points<T>{nullptr, points.count, points.features});
  PointArray<T> result({points.count, targets.count});
  pairwise_distances(points, targets, result.mutable_data());
  return result;
}

template <class T>
PointArray<T> measure_pairs(const HeldSparsePoints<T>& x, const HeldSparsePoints<T>& y,
                            int measure) {
  EMERY_CHECK_AS(Value, x.points.features == y.points.features && y.points.count < INT32_MAX,
                 "distances: there must be fewer than 2^31 targets, with the points' features");
  PointArray<T> result({x.points.count, y.points.count});
  SparseTargets<T>(y.points, {nullptr, y.points.count}, PairMeasure{measure})
      .measure(x.points, {nullptr, x.points.count}, result.mutable_data());
  return result;
}

template <class T>
void create_sparse_type(py::module_& module, const char* name) {
  py::class_<HeldSparsePoints<T>>(module, name, "A CSR matrix, as the kernels read it.")
      .def(py::init<PointArray<T>, PointArray<int32_t>, PointArray<int64_t>, int64_t>(), "values"_a,
           "columns"_a, "starts"_a, "features"_a)
      .def("distances", sparse_distances<T>, "targets"_a)
      .def("measure_pairs", measure_pairs<T>, "targets"_a, "measure"_a);
}

}  // namespace

void create_sparse_types(py::module_& module) {
  create_sparse_type<float>(module, "SparseFloats");
  create_sparse_type<double>(module, "SparseDoubles");
}

}  // namespace emery
