#pragma once

// Winograd's minimal filtering. On an axis with r taps, a tile of 6 inputs gives 7 - r outputs for
// six multiplications; an axis with one tap is left as it is. Elementwise over a tile's points:
//   output      = to_output(sum over channels of from_input(input) * from_filter(filter))
//   grad_filter = to_filter(sum over tiles of from_input(input) * from_output(grad_output))

#include "kernels/simd.h"

namespace emery::EMERY_ISA::conv {

constexpr int tile_points(int64_t taps) { return taps == 1 ? 1 : 6; }
constexpr int tile_outputs(int64_t taps) { return tile_points(taps) - static_cast<int>(taps) + 1; }

// Vector (i, j) of tile t is at data + origins[t] + i * row_stride + j * column_stride.
template <class T>
struct Tiles {
  T* data;
  const int64_t* origins;
  int64_t row_stride, column_stride;
};

template <class T>
struct Transforms {
  using Transform = void (*)(int64_t count, const Tiles<T>& from, const Tiles<T>& to);
  Transform from_input, from_filter, from_output, to_output, to_filter;
};

// Null if there are none for this filter size.
template <class T>
const Transforms<T>* find_transforms(int64_t row_taps, int64_t column_taps);

}  // namespace emery::EMERY_ISA::conv
