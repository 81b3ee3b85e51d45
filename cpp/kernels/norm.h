#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Every norm sees a contiguous (samples, channels, plane) array, with a weight and a bias for each
// channel. It standardises sets of elements: each channel across the batch, or else each group of
// neighbouring channels within a sample. LayerNorm has one group, and planes of one element.
struct Norm {
  int64_t samples, channels, plane;
  int64_t groups;  // Equals `channels` across the batch.
  double epsilon;
  bool across_batch = false;
  bool centres = true;   // RMSNorm takes the mean to be zero. Only within samples.
  bool measures = true;  // Otherwise the moments are given, and constant. Only across the batch.
};

// Of one set. `scale` is 1 / sqrt(variance + epsilon).
struct Moments {
  double mean, variance, scale;
};

// No size may be zero. A null weight is one and a null bias is zero.
template <class T>
struct NormKernels {
  // Fills `moments`; if they are given, only their scales.
  void (*forward)(const Norm& norm, const T* input, const T* weight, const T* bias,
                  Moments* moments, T* output);
  // `input_grad` may be `grad`. The other two gradients may be null.
  void (*backward)(const Norm& norm, const T* input, const T* weight, const Moments* moments,
                   const T* grad, T* input_grad, T* weight_grad, T* bias_grad);
};

template <class T>
struct BatchNormKernels : NormKernels<T> {};
template <class T>
struct GroupNormKernels : NormKernels<T> {};

}  // namespace emery
