#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// One spatial axis of a sliding window. Output o reads input o * stride - padding + tap * dilation,
// and positions outside [0, input) count as zero. `output` is given rather than derived, so padding
// may differ between the two ends, and trailing inputs may be read by no window.
struct WindowAxis {
  int64_t input, output, kernel, stride, padding, dilation;
};

// All arrays are contiguous and none overlaps another:
//   input   (batch, in_channels, rows.input, columns.input)
//   weight  (out_channels, in_channels / groups, rows.kernel, columns.kernel)
//   output  (batch, out_channels, rows.output, columns.output)
// Every size is at least 1.
struct ConvShape {
  int64_t batch, in_channels, out_channels, groups;
  WindowAxis rows, columns;
};

// Each kernel overwrites its result, the last argument or two. A `bias` may be null.
template <class T>
struct ConvKernels {
  void (*forward)(const ConvShape& shape, const T* input, const T* weight, const T* bias,
                  T* output);
  // This is also a transposed convolution, whose `bias` has one element for each input channel.
  void (*input_gradient)(const ConvShape& shape, const T* grad_output, const T* weight,
                         const T* bias, T* grad_input);
  // `grad_bias` may be null.
  void (*weight_gradient)(const ConvShape& shape, const T* grad_output, const T* input,
                          T* grad_weight, T* grad_bias);
};

}  // namespace emery
