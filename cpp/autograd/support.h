#pragma once

// The tensor arithmetic that autograd needs. It is defined in ops/autograd_support.cpp, so that
// this layer knows no particular op.

#include "core/tensor.h"

namespace emery::support {

// Where a view lies in its base. The offset counts elements from the base's first.
struct ViewGeometry {
  Dims base_shape, base_strides, shape, strides;
  int64_t offset;
};

// total + term, in total's memory if nothing else can see it.
Tensor add(Tensor total, const Tensor& term);
void add_in_place(const Tensor& total, const Tensor& term);

// Sums over broadcast axes and casts.
Tensor conform(const Tensor& grad, const Dims& shape, DType dtype);

// A gradient laid out like `owner` and shared with nothing; `grad` itself if it already is.
Tensor make_private(Tensor grad, const Tensor& owner);

// The base's gradient, given the view's.
Tensor spread_over_base(const Tensor& grad, const ViewGeometry& view);

// Splits a base's gradient into the part outside the view and the part inside.
std::pair<Tensor, Tensor> split_at_view(const Tensor& grad, const ViewGeometry& view);

}  // namespace emery::support
