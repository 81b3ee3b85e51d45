#pragma once

// Nothing here records history, counts writes or checks shapes: the ops do.

#include "core/tensor.h"
#include "kernels/elementwise.h"

namespace emery {

// A kernel with the types that it reads and writes, and its rough cycles per element.
struct TypedLoop {
  ElementLoop run;
  DType input, output;
  float cycles;
  const ColumnLoop* with_column = nullptr;  // One for each of two inputs, if the kernel has them.
};

// output = loop(inputs...), broadcasting and converting as needed. An input either has exactly the
// output's elements or overlaps it nowhere.
void map(const TypedLoop& loop, const Tensor& output, Tensors inputs);

// Copies with broadcasting and conversion between tensors that do not overlap.
void copy_elements(const Tensor& target, const Tensor& source);

// The tensor's elements, broadcast to `shape` and contiguous. It may be the tensor itself.
Tensor packed_as(const Dims& shape, const Tensor& tensor, DType dtype);

// A dense tensor whose axes are ordered in memory like the operands'.
Tensor empty_ordered_like(const Dims& shape, DType dtype, Tensors operands);

// Whether writing `target` element by element could change parts of `source` that are still unread.
bool is_clobbered_by(const Tensor& source, const Tensor& target);

}  // namespace emery
