#pragma once

// New tensors, copies and casts.

#include <optional>

#include "core/tensor.h"

namespace emery {

Tensor full(const Dims& shape, const Operand& value, DType dtype);
Tensor zeros(const Dims& shape, DType dtype);
Tensor empty_like(const Tensor& input, std::optional<DType> dtype = {});
Tensor full_like(const Tensor& input, const Operand& value, std::optional<DType> dtype = {});
Tensor zeros_like(const Tensor& input);
Tensor arange(const Operand& start, const Operand& end, const Operand& step,
              std::optional<DType> dtype);
Tensor linspace(double start, double end, int64_t steps, std::optional<DType> dtype);

// The value of a one-element tensor, as a double or an int64_t.
template <class T>
T item(const Tensor& tensor);

// Refuses a Python number that `dtype` cannot hold.
void check_fits(const char* op, const Tensor& value, DType dtype);

Tensor clone(const Tensor& input);

// These two return `input` itself if it is already as asked.
Tensor contiguous(const Tensor& input);
Tensor cast(const Tensor& input, DType dtype);

// Contiguous elements of `dtype` for a kernel to read, with no history. Undefined stays undefined.
Tensor packed(const Tensor& input, DType dtype);
inline Tensor packed(const Tensor& input) { return input ? packed(input, input.dtype()) : input; }

// Both return `target`.
Tensor copy_(const Tensor& target, const Operand& source);
Tensor fill_(const Tensor& target, const Operand& value);

// For ops whose kernels exist in float32 and float64: checks that the first tensor is one of those
// and that the other defined ones agree with it, and returns that type.
DType common_real_type(const char* op, Tensors tensors);

}  // namespace emery
