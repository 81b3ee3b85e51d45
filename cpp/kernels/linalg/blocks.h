#pragma once

// What the factorisations are made of. They halve their work until it is small, so that nearly all
// of a large one is matrix products.

#include "kernels/gemm.h"
#include "kernels/math.h"

namespace emery::EMERY_ISA::linalg {

// Part of a matrix that is stored by rows.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  T* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
  MatrixRef<const T> plain() const { return {data, stride, 1}; }
  MatrixRef<const T> transposed() const { return {data, 1, stride}; }
};

// Work of at most this size is done without matrix products.
inline constexpr int64_t kLeaf = 16;

// Where to cut work that is larger than a leaf.
constexpr int64_t half_of(int64_t size) { return (size / 2 + kLeaf - 1) / kLeaf * kLeaf; }

template <class T>
EMERY_INLINE T dot(const T* x, const T* y, int64_t count) {
  constexpr int kStep = kLanes<T>;
  Vec<T> sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * kStep <= count; i += 4 * kStep) {
    for (int j = 0; j < 4; ++j) sums[j] += load(x + i + j * kStep) * load(y + i + j * kStep);
  }
  for (; i + kStep <= count; i += kStep) sums[0] += load(x + i) * load(y + i);
  T rest = 0;
  for (; i < count; ++i) rest += x[i] * y[i];
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) + rest;
}

// y -= scale x
template <class T>
EMERY_INLINE void subtract_scaled(T* y, T scale, const T* x, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) y[i] -= scale * x[i];
}

template <class T>
EMERY_INLINE void swap_elements(T* x, T* y, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T kept = x[i];
    x[i] = y[i];
    y[i] = kept;
  }
}

// Passes over NaN.
template <class T>
EMERY_INLINE T largest_size(const T* x, int64_t count) {
  Vec<T> sizes{};
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const Vec<T> next = load(x + i);
    sizes = max(sizes, max(next, -next));
  }
  T largest = fold_lanes(sizes, [](Vec<T> a, Vec<T> b) { return max(a, b); });
  for (; i < count; ++i) largest = max(largest, std::abs(x[i]));
  return largest;
}

template <class T>
void multiply(T* x, int64_t count, T factor) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) x[i] *= factor;
}

// c -= a b, where a is m x k and b is k x n.
template <class T>
void subtract_product(Rows<T> c, MatrixRef<const T> a, Rows<T> b, int64_t m, int64_t n, int64_t k);

template <class T>
struct Triangle {
  MatrixRef<const T> elements;
  bool is_lower, has_unit_diagonal;
};

// Overwrites b (n x columns) by the solution of triangle x = b.
template <class T>
void solve_triangle(Triangle<T> triangle, int64_t n, Rows<T> b, int64_t columns);

}  // namespace emery::EMERY_ISA::linalg
