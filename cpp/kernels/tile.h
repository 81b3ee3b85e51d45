#pragma once

// The register tile that matrix products, convolution and distances share.

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// The largest tile whose sums, one row of B and one broadcast of A all fit in registers.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;

template <class T>
inline constexpr int kTileColumns = kTileVectors * kLanes<T>;

template <class T, int Rows = kTileRows, int Vectors = kTileVectors>
struct Tile {
  Vec<T> sums[Rows][Vectors] = {};

  // sums += A B over `depth` steps. A's element (i, k) is a[i * a_row + k * a_step]; row k of B is
  // Vectors whole vectors at b + k * b_step. Each sum takes its terms in order of k, so a result's
  // bits do not depend on the tile's size or position.
  [[gnu::always_inline]] void accumulate(const T* a, int64_t a_row, int64_t a_step, const T* b,
                                         int64_t b_step, int64_t depth) {
    accumulate(a, a_row, a_step, b, b_step, depth, [](const T* last) { return load(last); });
  }

  // The same, with the last vector of each row of B read by `load_last`, which may stop short.
  [[gnu::always_inline]] void accumulate(const T* a, int64_t a_row, int64_t a_step, const T* b,
                                         int64_t b_step, int64_t depth, auto load_last) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < depth; ++k, a += a_step, b += b_step) {
      Vec<T> row[Vectors];
#pragma GCC unroll 16
      for (int v = 0; v < Vectors - 1; ++v) row[v] = load(b + v * kLanes<T>);
      row[Vectors - 1] = load_last(b + (Vectors - 1) * kLanes<T>);
#pragma GCC unroll 16
      for (int i = 0; i < Rows; ++i) {
        const Vec<T> factor = broadcast(a[i * a_row]);
#pragma GCC unroll 16
        for (int v = 0; v < Vectors; ++v) sums[i][v] += factor * row[v];
      }
    }
  }
};

}  // namespace emery::EMERY_ISA
