#pragma once

// A sparse row's products with row-major matrices, which have a row for each of its columns.

#include "kernels/design.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {

inline constexpr int kMostSparseVectors = 8;

// Covers `width` values with runs that fit in registers. Calls visit<Vectors>(first, last), where
// `last` counts the lanes that the run's last vector uses.
template <int Vectors = kMostSparseVectors>
[[gnu::always_inline]] inline void for_each_run(int64_t width, auto visit, int64_t first = 0) {
  constexpr int kBeforeLast = (Vectors - 1) * kLanes<double>;
  for (; width - first > kBeforeLast; first += Vectors * kLanes<double>) {
    visit.template operator()<Vectors>(first,
                                       min<int64_t>(width - first - kBeforeLast, kLanes<double>));
  }
  if constexpr (Vectors > 1) {
    if (first < width) for_each_run<Vectors - 1>(width, visit, first);
  }
}

// result = x[row] factor.
inline void multiply_sparse_row(const Design& x, int64_t row, const double* factor, int64_t width,
                                double* result) {
  constexpr int kStep = kLanes<double>;
  for_each_run(width, [&]<int Vectors>(int64_t first, int last) {
    Vec<double> sums[Vectors] = {};
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      const double* source = factor + x.indices[at] * width + first;
      const Vec<double> value = broadcast(x.doubles[at]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors - 1; ++v) sums[v] += value * load(source + v * kStep);
      sums[Vectors - 1] += value * load_first(source + (Vectors - 1) * kStep, last);
    }
#pragma GCC unroll 8
    for (int v = 0; v < Vectors - 1; ++v) store(result + first + v * kStep, sums[v]);
    store_first(result + first + (Vectors - 1) * kStep, sums[Vectors - 1], last);
  });
}

// sums += x[row]' vector, where `width` is whole vectors.
inline void add_outer_product(const Design& x, int64_t row, const double* vector, int64_t width,
                              double* sums) {
  constexpr int kStep = kLanes<double>;
  const Design own = x;  // The stores cannot change a copy.
  for_each_run(width, [=]<int Vectors>(int64_t first, int) {
    Vec<double> parts[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) parts[v] = load(vector + first + v * kStep);
    for (int64_t at = own.starts[row], end = own.starts[row + 1]; at < end; ++at) {
      double* target = sums + own.indices[at] * width + first;
      const Vec<double> value = broadcast(own.doubles[at]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        store(target + v * kStep, load(target + v * kStep) + value * parts[v]);
      }
    }
  });
}

}  // namespace emery::EMERY_ISA
