#include "ops/histogram.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/reduction.h"

namespace emery {
namespace {

template <class T>
std::pair<T, T> range_of(const Tensor& input) {
  const auto end = [&](Extreme which) { return item<T>(extreme(which, input.alias(), {}, false)); };
  return {end(Extreme::kSmallest), end(Extreme::kLargest)};
}

// Calls add(totals, i) for each element. Long inputs are cut into parts with totals of their own.
template <class T, class Add>
Tensor tally(int64_t elements, int64_t bins, DType dtype, const Add& add) {
  const int64_t parts = std::clamp<int64_t>(elements / 16 / std::max<int64_t>(bins, 512), 1, 16);
  // Parts must not share a cache line.
  const int64_t stride = parts == 1 ? bins : bins + 16;
  const Tensor totals = zeros({parts, stride}, dtype);
  T* const first = totals.data<T>();
  parallel_for(parts, 4.0 * elements / parts, [=](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t last = elements * (part + 1) / parts;
      for (int64_t i = elements * part / parts; i < last; ++i) add(first + part * stride, i);
    }
  });
  return parts == 1 ? totals.alias({bins}, {1})
                    : sum(totals.alias({parts, bins}, {stride, 1}), {0});
}

}  // namespace

Tensor bincount(const Tensor& input, const Operand& weights, int64_t least_length) {
  const bool is_vector = input.ndim() == 1 && !is_floating(input.dtype());
  const auto [low, high] =
      is_vector && input.numel() ? range_of<int64_t>(input) : std::pair<int64_t, int64_t>{0, -1};
  EMERY_CHECK(is_vector && low >= 0, "bincount: needs a vector of non-negative integers, but got ",
              input.dtype(), " of shape ", input.shape());
  EMERY_CHECK(high < int64_t{1} << 56, "bincount: the value ", high, " needs too many bins");
  EMERY_CHECK(least_length >= 0, "bincount: minlength cannot be negative, but is ", least_length);
  EMERY_CHECK(!weights || weights.shape() == input.shape(),
              "bincount: the weights must have shape ", input.shape(), ", but have shape ",
              weights.shape());
  const int64_t count = input.numel(), bins = std::max(least_length, high + 1);
  const Tensor places = packed(input, DType::Int64), terms = packed(weights, DType::Float64);
  const int64_t* const at = places.data<int64_t>();
  if (!weights) {
    return tally<int64_t>(count, bins, DType::Int64,
                          [at](int64_t* totals, int64_t i) { ++totals[at[i]]; });
  }
  const Tensor totals = tally<double>(
      count, bins, DType::Float64,
      [at, term = terms.data<double>()](double* totals, int64_t i) { totals[at[i]] += term[i]; });
  return weights.dtype() == DType::Float32 ? cast(totals, DType::Float32) : totals;
}

Tensor histc(const Tensor& input, int64_t bins, double low, double high) {
  if (low == high && input.numel() > 0) std::tie(low, high) = range_of<double>(input);
  if (low == high) low -= 1, high += 1;
  EMERY_CHECK(bins > 0 && low < high && std::isfinite(high - low),
              "histc: cannot cut the range from ", low, " to ", high, " into ", bins, " bins");
  const Tensor values =
      packed(input, input.dtype() == DType::Float32 ? DType::Float32 : DType::Float64);
  const Tensor counts = with_real(values.dtype(), [&]<class T>(T) {
    const double last = static_cast<double>(bins - 1);
    return tally<int64_t>(
        values.numel(), bins, DType::Int64, [=, x = values.data<T>()](int64_t* totals, int64_t i) {
          // In this order, NaN goes to the first bin, where it counts for nothing.
          const double place = std::min(std::max(0.0, (x[i] - low) * bins / (high - low)), last);
          totals[static_cast<int64_t>(place)] += (x[i] >= low) & (x[i] <= high);
        });
  });
  return cast(counts, input.dtype());
}

}  // namespace emery
