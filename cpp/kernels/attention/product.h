#pragma once

#include "core/integer.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::attention {

// c = a b, or c += a b, for blocks in the cache. A's element (i, k) is a[i * a_row + k * a_step].
// The rows of b and c have room for whole vectors.
template <class T>
struct Product {
  int64_t rows, columns, depth;
  const T* a;
  int64_t a_row, a_step;
  const T* b;
  int64_t b_stride;
  T* c;
  int64_t c_stride;
  bool accumulate;
};

template <int Rows, int Vectors, class T>
[[gnu::always_inline]] inline void multiply_tile(const Product<T>& p, int64_t row, int64_t column) {
  Tile<T, Rows, Vectors> tile;
  tile.accumulate(p.a + row * p.a_row, p.a_row, p.a_step, p.b + column, p.b_stride, p.depth);
  const int64_t stride = p.c_stride;
  const bool accumulate = p.accumulate;
  T* c = p.c + row * stride + column;
#pragma GCC unroll 16
  for (int i = 0; i < Rows; ++i, c += stride) {
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) {
      T* const sum = c + v * kLanes<T>;
      store(sum, accumulate ? tile.sums[i][v] + load(sum) : tile.sums[i][v]);
    }
  }
}

// The columns from `column` on, as far as one tile reaches.
template <int Vectors, class T>
[[gnu::noinline]] void multiply_strip(const Product<T>& p, int64_t column) {
  if constexpr (Vectors > 1) {
    if (p.columns - column <= (Vectors - 1) * kLanes<T>) {
      return multiply_strip<Vectors - 1>(p, column);
    }
  }
  int64_t row = 0;
  // Two tiles of four rows hide the latency of their sums, which one of two rows cannot.
  for (; p.rows - row >= kTileRows && p.rows - row != 8; row += kTileRows)
    multiply_tile<kTileRows, Vectors>(p, row, column);
  for (; p.rows - row >= 4; row += 4) multiply_tile<4, Vectors>(p, row, column);
  for (; p.rows - row >= 2; row += 2) multiply_tile<2, Vectors>(p, row, column);
  if (row < p.rows) multiply_tile<1, Vectors>(p, row, column);
}

template <class T>
void multiply(const Product<T>& product) {
  for (int64_t column = 0; column < product.columns; column += kTileColumns<T>)
    multiply_strip<kTileVectors>(product, column);
}

}  // namespace emery::EMERY_ISA::attention
