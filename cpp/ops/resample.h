#pragma once

// Both ops work on the last two dimensions of a float32 or float64 tensor.

#include "core/tensor.h"

namespace emery {

enum class Interpolation { kNearest, kNearestExact, kLinear, kCubic };

struct ResizedAxis {
  int64_t size;
  double factor;  // As the caller gave it, or zero to take it from the sizes.
};

Tensor interpolate(const Tensor& input, ResizedAxis height, ResizedAxis width, Interpolation mode,
                   bool align_corners);

// Element (i, j) of each plane is the input's at (rows[i], columns[j]), or zero if either
// is outside the plane.
Tensor take_grid(const Tensor& input, const Tensor& rows, const Tensor& columns);

}  // namespace emery
