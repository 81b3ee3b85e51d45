#pragma once

// Moves up to kLanes rows between memory and a tile in which each row has one lane. Work on rows
// that are short or irregular then takes whole vectors and needs no shuffles.

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// tile[i][row] = source[row * stride + i]. Spare lanes repeat the last row.
template <class T>
inline void rows_to_lanes(const T* source, int64_t stride, int rows, int64_t length, Vec<T>* tile) {
  constexpr int kSide = kLanes<T>;
  const T* starts[kSide];
  for (int row = 0; row < kSide; ++row) starts[row] = source + min(row, rows - 1) * stride;
  if (length < kSide) {
    Vec<T> block[kSide];
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) block[row] = load_first(starts[row], length);
    transpose<T>(block);
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      if (i < length) tile[i] = block[i];
    }
    return;
  }
  for (int64_t next = 0; next < length; next += kSide) {
    const int64_t first = min(next, length - kSide);  // The last block overlaps the one before.
    Vec<T> block[kSide];
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) block[row] = load(starts[row] + first);
    transpose<T>(block);
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) tile[first + i] = block[i];
  }
}

// The reverse, which ignores spare lanes.
template <class T>
inline void lanes_to_rows(const Vec<T>* tile, int rows, int64_t length, T* target, int64_t stride) {
  constexpr int kSide = kLanes<T>;
  if (length < kSide) {
    Vec<T> block[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) block[i] = tile[min<int64_t>(i, length - 1)];
    transpose<T>(block);
    for (int row = 0; row < rows; ++row) store_first(target + row * stride, block[row], length);
    return;
  }
  for (int64_t next = 0; next < length; next += kSide) {
    const int64_t first = min(next, length - kSide);
    Vec<T> block[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) block[i] = tile[first + i];
    transpose<T>(block);
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) {
      if (row < rows) store(target + row * stride + first, block[row]);
    }
  }
}

}  // namespace emery::EMERY_ISA
