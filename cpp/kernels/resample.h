#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// A sparse matrix by rows. Output i is the sum of weights[k] * input[sources[k]] for k from
// starts[i] up to starts[i + 1].
template <class T>
struct Taps {
  int64_t inputs, outputs;
  const int64_t *starts, *sources;
  const T* weights;
};

// Arrays are contiguous, and results are overwritten.
template <class T>
struct ResampleKernels {
  // The taps' inputs and outputs are rows of `width` elements.
  void (*mix_rows)(const Taps<T>& taps, const T* input, T* output, int64_t width);
  // The same with maxima for sums, and without weights. An output with no taps is zero. `winners`
  // may be null, or receives the first row that holds each maximum, and -1 for no row.
  void (*largest_rows)(const Taps<T>& taps, const T* input, T* output, int64_t* winners,
                       int64_t width);
  // Applies taps along each of the two axes of every plane.
  void (*mix_planes)(const Taps<T>& vertical, const Taps<T>& horizontal, const T* input, T* output,
                     int64_t planes);
};

}  // namespace emery
