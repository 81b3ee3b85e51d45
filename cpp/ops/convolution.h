#pragma once

#include "core/tensor.h"

namespace emery {

// Each list has one value for all spatial axes or one for each. `padding` may also have two for
// each: all the leading amounts, then all the trailing ones.
struct ConvOptions {
  Dims stride, padding, dilation;
  int64_t groups;
  Dims output_padding = {0};  // Transposed convolution only.
};

// `spatial_axes` is 1 or 2. The batch axis and the bias may be absent.
Tensor convolution(int spatial_axes, const Tensor& input, const Tensor& weight, const Tensor& bias,
                   const ConvOptions& options);
Tensor transposed_convolution(int spatial_axes, const Tensor& input, const Tensor& weight,
                              const Tensor& bias, const ConvOptions& options);

}  // namespace emery
