#include "learn/features.h"
#include "bindings/module.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>

#include "bindings/points.h"
#include "core/error.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::feature_bindings {
namespace {

template <class T>
const T* as_vector(const PointArray<T>& values, int64_t size) {
  EMERY_CHECK_AS(Value, values.size() == size, "preprocessing: needs a vector of ", size,
                 " values, but got ", values.size());
  return values.data();
}

std::span<const int64_t> as_starts(const PointArray<int64_t>& starts, int64_t values) {
  const std::span<const int64_t> bounds(starts.data(), starts.size());
  EMERY_CHECK_AS(Value,
                 bounds.size() > 1 && bounds.front() == 0 && bounds.back() == values &&
                     std::ranges::is_sorted(bounds),
                 "preprocessing: the rows' starts must rise from 0 to ", values);
  return bounds;
}

template <class T>
PointArray<double> power_sums(const PointArray<T>& x,
                              const std::optional<PointArray<double>>& weights,
                              const PointArray<double>& centre) {
  const Points<T> table = as_points(x);
  PointArray<double> sums({int64_t{3}, table.features});
  column_power_sums(table, weights ? as_vector(*weights, table.count) : nullptr,
                    as_vector(centre, table.features), sums.mutable_data());
  return sums;
}

template <class T>
PointArray<double> sparse_sums(const PointArray<T>& values, const PointArray<int64_t>& columns,
                               const PointArray<int64_t>& starts,
                               const std::optional<PointArray<double>>& weights,
                               const PointArray<double>& centre) {
  EMERY_CHECK_AS(Value, centre.size() > 0, "preprocessing: needs at least one column");
  PointArray<double> sums({py::ssize_t{3}, centre.size()});
  sparse_power_sums(values.data(), as_vector(columns, values.size()),
                    as_starts(starts, values.size()),
                    weights ? as_vector(*weights, starts.size() - 1) : nullptr,
                    std::span(centre.data(), centre.size()), sums.mutable_data());
  return sums;
}

template <class T>
PointArray<T> filled(const PointArray<T>& x, const PointArray<T>& fills) {
  const Points<T> table = as_points(x);
  PointArray<T> out({table.count, table.features});
  fill_nan(table, as_vector(fills, table.features), out.mutable_data());
  return out;
}

template <class T>
PointArray<double> extremes(const PointArray<T>& x) {
  const Points<T> table = as_points(x);
  PointArray<double> found({int64_t{2}, table.features});
  column_extremes(table, found.mutable_data());
  return found;
}

template <class T>
PointArray<T> rescale(const PointArray<T>& x, const PointArray<double>& shift,
                      const PointArray<double>& divisor, const PointArray<double>& offset) {
  const Points<T> table = as_points(x);
  PointArray<T> out({table.count, table.features});
  rescale_columns(table, as_vector(shift, table.features), as_vector(divisor, table.features),
                  as_vector(offset, table.features), out.mutable_data());
  return out;
}

template <class T>
PointArray<T> normalize(const PointArray<T>& values, const PointArray<int64_t>& starts, int order) {
  PointArray<T> out(values.size());
  normalize_rows(values.data(), as_starts(starts, values.size()), order, out.mutable_data());
  return out;
}

template <class T>
PointArray<T> monomials(const PointArray<T>& x, int64_t degree, bool distinct_factors,
                        bool constant) {
  const Points<T> table = as_points(x);
  const Monomials terms(table.features, degree, distinct_factors, constant);
  PointArray<T> out({table.count, terms.count});
  expand_monomials(table, terms, out.mutable_data());
  return out;
}

template <class T>
void bind_for(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("column_power_sums", power_sums<T>, x, "weights"_a, "centre"_a);
  module.def("sparse_power_sums", sparse_sums<T>, x, "columns"_a, "starts"_a, "weights"_a,
             "centre"_a);
  module.def("fill_nan", filled<T>, x, "fills"_a);
  module.def("column_extremes", extremes<T>, x);
  module.def("rescale_columns", rescale<T>, x, "shift"_a, "divisor"_a, "offset"_a);
  module.def("normalize_rows", normalize<T>, x, "starts"_a, "order"_a);
  module.def("expand_monomials", monomials<T>, x, "degree"_a, "distinct_factors"_a, "constant"_a);
}

const Bindings bindings([](py::module_& module) {
  bind_for<double>(module);
  bind_for<float>(module);
});

}  // namespace
}  // namespace emery::feature_bindings
