#pragma once

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// target[j * target_stride + i] = source[i * source_stride + j] for i < rows and j < columns.
// Touches nothing outside either matrix. For 4- and 8-byte T.
template <class T>
void transpose_matrix(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                      int64_t rows, int64_t columns) {
  constexpr int kSide = kLanes<T>;
  for (int64_t i = 0; i < rows; i += kSide) {
    for (int64_t j = 0; j < columns; j += kSide) {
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
