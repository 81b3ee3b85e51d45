#pragma once

// Householder's reflections. Each is I - v v', where v has the squared length 2, or is zero.

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/linalg/blocks.h"

namespace emery::EMERY_ISA::linalg {

// Fills v so that it reflects x onto the first axis, and returns where x lands. Signs are LAPACK's.
// x may be v.
template <class T>
T make_reflector(const T* x, T* v, int64_t length) {
  const T first = x[0], largest = largest_size(x, length), scale = largest > 0 ? largest : 1;
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) v[i] = x[i] / scale;
  const T rest = dot(v + 1, v + 1, length - 1);
  const T norm = std::copysign(std::sqrt(v[0] * v[0] + rest), first);
  v[0] += norm;
  const T factor = rest == 0 ? 0 : 1 / std::sqrt(norm * v[0]);
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) v[i] *= factor;
  return rest == 0 ? first : -norm * scale;
}

template <class T>
[[gnu::noinline]] void reflect_rows(const T* v, Rows<T> rows, int64_t count, int64_t length) {
  parallel_for(count, 30 + 3.0 * length / kLanes<T>, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      subtract_scaled(rows[i], dot(rows[i], v, length), v, length);
  });
}

// A sequence in which the i-th reflector is zero before its i-th element.
template <class T>
struct Reflectors {
  static constexpr int64_t kBlock = 4 * kLeaf;
  enum Order { kFirstToLast, kLastToFirst };

  Rows<T> vectors;
  int64_t count, length;

  Reflectors part(int64_t first, int64_t size) const {
    return {vectors.from(first, first), size, length - first};
  }

  void apply(Order order, Rows<T> rows, int64_t row_count) const {
    const bool is_small = min(count, row_count) < 8 || count * row_count * length < 4096;
    const int64_t size = is_small ? 1 : kBlock, blocks = (count + size - 1) / size;
    for (int64_t step = 0; step < blocks; ++step) {
      const int64_t first = (order == kFirstToLast ? step : blocks - 1 - step) * size;
      if (is_small) {
        reflect_rows(vectors[first] + first, rows.from(0, first), row_count, length - first);
      } else {
        part(first, min(size, count - first)).apply_at_once(order, rows.from(0, first), row_count);
      }
    }
  }

 private:
  // The product of each vector with each row. Where columns resemble each other, so do the terms
  // of these sums, whose rounding errors then all point one way: short pieces keep them small.
  void multiply_rows(Rows<T> rows, int64_t row_count, Rows<T> products) const {
    const int64_t piece = length <= 1024 ? 32 : 64;
    for (int64_t k = 0; k < length; k += piece) {
      gemm<T>({count, row_count, min(piece, length - k), vectors.from(0, k).plain(),
               rows.from(0, k).transposed(), products.data, products.stride, nullptr, k > 0});
    }
  }

  // How much of each v a row loses is its product with v, less what the earlier ones took of that.
  void apply_at_once(Order order, Rows<T> rows, int64_t row_count) const {
    const Scratch<T> memory(count * (count + row_count));
    const Rows<T> overlaps{memory.data(), count}, losses{overlaps[count], row_count};
    multiply_rows(vectors, count, overlaps);
    multiply_rows(rows, row_count, losses);
    solve_triangle<T>({overlaps.plain(), order == kFirstToLast, true}, count, losses, row_count);
    subtract_product(rows, losses.transposed(), vectors, row_count, length, count);
  }
};

}  // namespace emery::EMERY_ISA::linalg
