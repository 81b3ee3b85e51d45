#pragma once

// Maps of 8-bit images, one image at a time. The arithmetic is that of Pillow, so that a batch
// matches images that Pillow transformed singly.

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// The channels of a pixel are adjacent, and rows are `pitch` bytes apart.
template <class Byte>
struct Picture {
  Byte* data;
  int64_t height, width, pitch;
};

// 8 bits of pixel, a sign and a filter's overshoot leave this many of an int32 for the weights.
inline constexpr int kFilterBits = 22;

// Output i is the sum of weights[i * taps + k] * input[firsts[i] + k] for k below `taps`.
struct PixelFilter {
  int64_t taps;
  const int32_t *firsts, *weights;
};

// `fill` is the pixel that stands for everything outside the source.
template <int Channels>
struct PixelKernels {
  using Source = Picture<const uint8_t>;
  using Target = Picture<uint8_t>;

  // target(y, x) = source(rows[y], columns[x]).
  void (*remap)(Source, Target, const int64_t* rows, const int64_t* columns, const uint8_t* fill);
  void (*resize)(Source, Target, PixelFilter vertical, PixelFilter horizontal);
  // The 2 x 3 `matrix` takes the target's (x, y, 1) to the source's (x, y); centres are at halves.
  void (*warp_nearest)(Source, Target, const double* matrix, const uint8_t* fill);
  void (*warp_bilinear)(Source, Target, const double* matrix, const uint8_t* fill);
  // One plane for each channel, scaled to [0, 1].
  void (*to_planes)(const uint8_t* pixels, int64_t count, float* planes);
};

}  // namespace emery
