#pragma once

// Ops whose result shares its input's elements.

#include "autograd/support.h"
#include "core/function_ref.h"
#include "core/tensor.h"

namespace emery {

// One size may be -1. reshape copies where view would refuse.
Tensor view(const Tensor& input, const Dims& shape);
Tensor reshape(const Tensor& input, const Dims& shape);
// A fresh result in another shape. It is not marked as a view, whose writes in place would be slow
// and, through a slice, would bypass its hooks.
Tensor with_shape(const Tensor& result, const Dims& shape);
Tensor flatten(const Tensor& input, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Tensor& input, int64_t dim, const Dims& sizes);
// With no dims, drops every axis of size 1.
Tensor squeeze(const Tensor& input, const Dims& dims);
Tensor unsqueeze(const Tensor& input, int64_t dim);

Tensor permute(const Tensor& input, const Dims& dims);
Tensor transpose(const Tensor& input, int64_t dim0 = -2, int64_t dim1 = -1);
// The other dimensions keep their order.
Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination);
Tensor expand(const Tensor& input, const Dims& shape);

Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length);
Tensor select(const Tensor& input, int64_t dim, int64_t index);
Tensor diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2);
// Windows along `dim`, which may overlap, each laid out along a new last axis.
Tensor unfold(const Tensor& input, int64_t dim, int64_t size, int64_t step);
TensorVector split(const Tensor& input, std::span<const int64_t> sizes, int64_t dim);
TensorVector unbind(const Tensor& input, int64_t dim);

struct Layout {
  Dims shape, strides;
  int64_t offset = 0;
};

// The view of some of the input's elements that `restrict` makes out of any layout of its shape.
Tensor part_of(const char* op, const Tensor& input, FunctionRef<void(Layout&)> restrict);

// A view at a known place in `base`, which must not itself be a view.
Tensor view_at(const Tensor& base, const support::ViewGeometry& place);

}  // namespace emery
