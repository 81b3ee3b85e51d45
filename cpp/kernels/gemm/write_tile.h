#pragma once

// Adds the bias and the old c to a tile's sums, and stores them.

#include "kernels/gemm.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::matmul {

template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void for_each_sum(Tile<T, Rows, Vectors>& tile, int vectors,
                                                auto visit) {
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) visit(tile.sums[r][v], r, v * kLanes<T>);
  }
}

// Writes the first `vectors` vectors of each of the tile's rows to c, from (i, j) on.
template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void write_tile(const Gemm<T>& p, int64_t i, int64_t j,
                                              Tile<T, Rows, Vectors>& tile, int vectors) {
  const int64_t c_row = p.c_row_stride;
  T* c = p.c + i * c_row + j;
  if (p.bias) {
    for_each_sum(tile, vectors,
                 [&](Vec<T>& sum, int, int column) { sum += load(p.bias + j + column); });
  }
  if (p.accumulate) {
    for_each_sum(tile, vectors,
                 [&](Vec<T>& sum, int r, int column) { sum += load(c + r * c_row + column); });
  }
  for_each_sum(tile, vectors,
               [&](Vec<T> sum, int r, int column) { store(c + r * c_row + column, sum); });
}

// Writes one vector to each of `rows` rows of c, from (i, j) to the last column.
template <class T>
[[gnu::noinline]] void write_last_columns(const Gemm<T>& p, int64_t i, int64_t j,
                                          const Vec<T>* sums, int rows) {
  const int count = static_cast<int>(p.n - j);
  const Vec<T> bias = p.bias ? load_first(p.bias + j, count) : Vec<T>{};
  for (int r = 0; r < rows; ++r) {
    T* c = p.c + (i + r) * p.c_row_stride + j;
    Vec<T> sum = sums[r];
    if (p.bias) sum += bias;
    if (p.accumulate) sum += load_first(c, count);
    store_first(c, sum, count);
  }
}

}  // namespace emery::EMERY_ISA::matmul
