#pragma once

// Ops on the elements that a mask chooses, in row-major order.

#include "core/tensor.h"

namespace emery {

// The coordinates of the non-zero elements, one row each.
Tensor nonzero(const Tensor& input);

// In both of these, the input and the mask broadcast.
Tensor masked_select(const Tensor& input, const Tensor& mask);
// A copy of `input` with the first elements of `source` in the chosen places.
Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source);

}  // namespace emery
