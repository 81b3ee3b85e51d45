#pragma once

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// target[j * target_stride + i] = source[i * source_stride + j] for i < rows and j < columns.
// The matrices do not overlap, and nothing outside them is touched. For 4- and 8-byte T.
template <class T>
void transpose_matrix(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                      int64_t rows, int64_t columns) {
  constexpr int kSide = kLanes<T>;
  // The last block overlaps the one before, if there is one, since whole blocks are far quicker.
  const int64_t last_row = max<int64_t>(rows - kSide, 0),
                last_column = max<int64_t>(columns - kSide, 0);
  for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t i = min(next_row, last_row), j = min(next_column, last_column);
      const T* from = source + i * source_stride + j;
      T* to = target + j * target_stride + i;
      const int height = static_cast<int>(min<int64_t>(kSide, rows - i));
      const int width = static_cast<int>(min<int64_t>(kSide, columns - j));
      if (height == kSide && width == kSide) {
        Vec<T> block[kSide];
#pragma GCC unroll 16
        for (int r = 0; r < kSide; ++r) block[r] = load(from + r * source_stride);
        transpose<T>(block);
#pragma GCC unroll 16
        for (int r = 0; r < kSide; ++r) store(to + r * target_stride, block[r]);
      } else {
        Vec<T> block[kSide] = {};
        for (int r = 0; r < height; ++r) block[r] = load_first(from + r * source_stride, width);
        transpose<T>(block);
        for (int r = 0; r < width; ++r) store_first(to + r * target_stride, block[r], height);
      }
    }
  }
}

}  // namespace emery::EMERY_ISA
