#include "ops/scan.h"

#include <algorithm>
#include <functional>

#include "autograd/history.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/join.h"
#include "ops/reduction.h"
#include "ops/views.h"

namespace emery {
namespace {

// `Width` scans side by side, `gap` elements apart, which hides the latency of each step.
template <int Width, class T, class Wide, class Combine>
void scan_together(const T* x, T* y, int64_t length, int64_t step, int64_t gap, Wide neutral,
                   Combine combine) {
  Wide totals[Width];
  std::fill_n(totals, Width, neutral);
  for (int64_t i = 0; i < length; ++i, x += step, y += step) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j)
      y[j * gap] = static_cast<T>(totals[j] = combine(totals[j], Wide{x[j * gap]}));
  }
}

// The array is (outer, length, inner), and is scanned along its middle axis.
template <class T, class Wide, class Combine>
void scan(const T* x, T* y, int64_t outer, int64_t length, int64_t inner, Wide neutral,
          Combine combine) {
  if (inner == 1) {
    return parallel_for(outer, 1.2 * length, [=](int64_t row, int64_t end) {
      for (; row + 4 <= end; row += 4)
        scan_together<4>(x + row * length, y + row * length, length, 1, length, neutral, combine);
      for (; row < end; ++row)
        scan_together<1>(x + row * length, y + row * length, length, 1, 0, neutral, combine);
    });
  }
  if (inner <= 4) {  // Few enough totals to stay in registers.
    const auto run = inner == 2   ? scan_together<2, T, Wide, Combine>
                     : inner == 3 ? scan_together<3, T, Wide, Combine>
                                  : scan_together<4, T, Wide, Combine>;
    return parallel_for(inner ? outer : 0, 4.0 * length, [=](int64_t begin, int64_t end) {
      for (int64_t at = begin * length * inner; at < end * length * inner; at += length * inner)
        run(x + at, y + at, length, inner, 1, neutral, combine);
    });
  }
  constexpr int64_t kWidth = 1024;
  const int64_t strips = divide_up(inner, kWidth);
  parallel_for(
      outer * strips, length * (3.0 + std::min(inner, kWidth)), [=](int64_t begin, int64_t end) {
        for (int64_t item = begin; item < end; ++item) {
          const int64_t first = item % strips * kWidth, width = std::min(kWidth, inner - first);
          Wide totals[kWidth];
          std::fill_n(totals, width, neutral);
          for (int64_t i = 0, at = item / strips * length * inner + first; i < length;
               ++i, at += inner) {
#pragma omp simd
            for (int64_t j = 0; j < width; ++j)
              y[at + j] = static_cast<T>(totals[j] = combine(totals[j], Wide{x[at + j]}));
          }
        }
      });
}

template <class Combine>
Tensor running(const Tensor& input, int axis, int neutral, Combine combine) {
  const DType computed = compute_type(input.dtype());
  const Tensor x = packed(input, computed), y = empty(input.shape(), computed);
  const Dims shape = input.ndim() ? input.shape() : Dims{1};
  const int64_t outer = shape.slice(0, axis).product(),
                inner = shape.slice(axis + 1, shape.size()).product();
  if (computed == DType::Int64) {
    scan(x.data<uint64_t>(), y.data<uint64_t>(), outer, shape[axis], inner,
         static_cast<uint64_t>(neutral), combine);
  } else {
    with_real(computed, [&]<class T>(T) {
      scan(x.data<T>(), y.data<T>(), outer, shape[axis], inner, static_cast<double>(neutral),
           combine);
    });
  }
  return cast(y, input.dtype());
}

Tensor promoted(const Tensor& input, std::optional<DType> dtype) {
  return cast(input, dtype.value_or(is_floating(input.dtype()) ? input.dtype() : DType::Int64));
}

Tensor sums_from_the_end(const Tensor& x, int axis) {
  return flip(cumsum(flip(x, {axis}), axis), {axis});
}

// Moves elements `distance` places along the axis, and fills the gap.
Tensor shifted(const Tensor& x, int axis, int64_t distance, int fill) {
  Dims shape = x.shape();
  shape[axis] = std::abs(distance);
  const Tensor gap = full(shape, fill, x.dtype());
  const Tensor kept = narrow(x, axis, std::max<int64_t>(-distance, 0), x.size(axis) - shape[axis]);
  return distance > 0 ? cat({gap, kept}, axis) : cat({kept, gap}, axis);
}

// Without dividing by x: the gradient is y[i - 1] s[i], where s[i] = grad[i] + x[i + 1] s[i + 1].
// Each round doubles the reach of that recurrence.
Tensor cumprod_gradient_with_zeros(const Tensor& grad, const Tensor& x, const Tensor& y, int axis) {
  if (x.ndim() == 0) return grad;
  Tensor sums = grad, factors = shifted(x, axis, -1, 0);
  for (int64_t reach = 1; reach < x.size(axis); reach *= 2) {
    sums = sums + factors * shifted(sums, axis, -reach, 0);
    factors = factors * shifted(factors, axis, -reach, 0);
  }
  return sums * shifted(y, axis, 1, 1);
}

}  // namespace

Tensor cumsum(const Tensor& input, int64_t dim, std::optional<DType> dtype) {
  const int axis = wrap_dim("cumsum", dim, input.ndim());
  const Tensor x = promoted(input, dtype), result = running(x, axis, 0, std::plus());
  if (tracks(x)) {
    record("cumsum", {result}, {x}, {},
           [axis](Backward& pass) { pass.set(0, sums_from_the_end(pass.grad(), axis)); });
  }
  return result;
}

Tensor cumprod(const Tensor& input, int64_t dim, std::optional<DType> dtype) {
  const int axis = wrap_dim("cumprod", dim, input.ndim());
  const Tensor x = promoted(input, dtype), result = running(x, axis, 1, std::multiplies());
  if (tracks(x)) {
    record("cumprod", {result}, {x}, {x, result}, [axis](Backward& pass) {
      const Tensor x = pass.saved(0), y = pass.saved(1);
      pass.set(0, item<int64_t>(all(y)) ? sums_from_the_end(pass.grad() * y, axis) / x
                                        : cumprod_gradient_with_zeros(pass.grad(), x, y, axis));
    });
  }
  return result;
}

}  // namespace emery
