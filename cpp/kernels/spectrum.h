#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Frame f of clip c is the `length` samples from samples[c * pitch + f * hop].
template <class T>
struct SoundFrames {
  const T* samples;
  int64_t clips, pitch, count, hop, length;
};

// Band b weighs the Fourier bins k from spans[2 * b] up to spans[2 * b + 1], by weights[b][k].
template <class T>
struct FilterBank {
  const T* window;   // (length)
  const T* roots;    // (length, 2): exp(-2 pi i k / length), as its real and imaginary parts.
  const T* weights;  // (bands, length / 2 + 1)
  const int64_t* spans;
  int64_t bands;
};

template <class T>
struct SpectrumKernels {
  // The power of each windowed frame in each band, as (clips, bands, frames).
  void (*band_powers)(SoundFrames<T>, FilterBank<T>, T* powers);
};

}  // namespace emery
