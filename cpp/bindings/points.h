#pragma once

// NumPy and CSR matrices as sets of points.

#include <pybind11/numpy.h>

#include <algorithm>
#include <type_traits>

#include "core/error.h"
#include "kernels/sparse_points.h"

namespace emery {

template <class T>
using PointArray = pybind11::array_t<T, pybind11::array::c_style>;

template <class T>
Points<T> as_points(const PointArray<T>& array) {
  EMERY_CHECK_AS(Value, array.ndim() == 2 && array.size() > 0,
                 "distances: points must form a matrix that is not empty, but have ", array.ndim(),
                 " dimensions and ", array.size(), " values");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
Points<T> as_targets(const PointArray<T>& array, Points<T> points) {
  const Points<T> targets = as_points(array);
  EMERY_CHECK_AS(Value, targets.features == points.features, "distances: the points have ",
                 points.features, " features, but their targets have ", targets.features);
  EMERY_CHECK_AS(Value, targets.count < INT32_MAX, "distances: there must be fewer than ",
                 INT32_MAX, " targets, but there are ", targets.count);
  return targets;
}

// Calls use(typed) with the array as float32 if it is so, and otherwise as float64.
template <class Use>
void with_real_array(const pybind11::array& array, Use use) {
  PointArray<float>::check_(array) ? use(PointArray<float>(array)) : use(PointArray<double>(array));
}

// Whether all are from 0 to below `limit`, which T must be able to count to.
template <class T>
bool are_indices(const T* values, int64_t count, int64_t limit) {
  // A value outside the range sets the sign bit of itself or of its distance from the last.
  using Bits = std::make_unsigned_t<T>;
  const Bits last = limit - 1;
  Bits signs = 0;
#pragma omp simd reduction(| : signs)
  for (int64_t i = 0; i < count; ++i) signs |= Bits(values[i]) | (last - Bits(values[i]));
  return limit > 0 && static_cast<T>(signs) >= 0;
}

template <class T>
bool are_indices(const PointArray<T>& values, int64_t limit) {
  return are_indices(values.data(), values.size(), limit);
}

// Checked once, since mini-batches come back to it at every step.
template <class T>
struct HeldSparsePoints {
  HeldSparsePoints(PointArray<T> values, PointArray<int32_t> columns, PointArray<int64_t> starts,
                   int64_t features)
      : points{values.data(), columns.data(), starts.data(), starts.size() - 1, features},
        owners(pybind11::make_tuple(values, columns, starts)) {
    EMERY_CHECK_AS(Value,
                   points.count > 0 && features <= INT32_MAX && are_indices(columns, features) &&
                       are_indices(starts, std::min(values.size(), columns.size()) + 1) &&
                       std::is_sorted(points.starts, points.starts + starts.size()),
                   "a sparse matrix needs fewer than 2^31 columns and indices within its shape, (",
                   points.count, ", ", features, ")");
  }

  SparsePoints<T> points;
  pybind11::tuple owners;
};

template <class T>
SparsePoints<T> as_points(const HeldSparsePoints<T>& held) {
  return held.points;
}

// Comes before the families of bindings, whose order varies, since several name these types.
void create_sparse_types(pybind11::module_& module);

}  // namespace emery
