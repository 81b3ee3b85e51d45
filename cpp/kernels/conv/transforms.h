#pragma once

// Winograd's minimal filtering. Elementwise over the points of a tile:
//   output      = to_output(sum over channels of from_input(input) * from_filter(filter))
//   grad_filter = to_filter(sum over tiles of from_input(input) * from_output(grad_output))
// On each axis, 3 taps give 4 outputs from 6 points, and 5 taps give 2. With stride 2, the even and
// the odd taps are two filters of unit stride, and r taps give 4 outputs from r + 6 points.

#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

// Vector (i, j) of tile t is at data + origins[t] + i * row_stride + j * column_stride.
template <class T>
struct Tiles {
  T* data;
  const int64_t* origins;
  int64_t row_stride, column_stride;
};

// The lengths of a tile on one axis.
struct TileSize {
  int64_t inputs, points, outputs;
};

// With a spread of 2, the transforms are for a padding that is odd or even as this one is.
constexpr int64_t usual_padding(int64_t taps) { return taps / 2; }

template <class T>
struct Transforms {
  using Transform = void (*)(int64_t count, const Tiles<T>& from, const Tiles<T>& to);

  TileSize rows, columns;
  Transform from_input, from_filter, to_output;
  Transform from_output, to_filter;  // Null with a spread, which no weight gradient has.
};

// Null if there are none for these taps, strides and spreads.
template <class T>
const Transforms<T>* find_transforms(const Axis& rows, const Axis& columns);

}  // namespace emery::EMERY_ISA::conv
