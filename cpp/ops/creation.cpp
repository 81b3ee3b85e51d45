#include "ops/creation.h"

#include <cmath>

#include "autograd/history.h"
#include "core/parallel.h"
#include "ops/strided/map.h"
#include "ops/strided/traversal.h"

namespace emery {
namespace {

// The engine casts the gradient back to the input's type.
Tensor copied_into(const char* op, Tensor result, const Tensor& input) {
  copy_elements(result, input);
  if (tracks(input) && is_floating(result.dtype())) {
    record(op, {result}, {input}, {}, [](Backward& pass) { pass.set(0, pass.grad()); });
  }
  return result;
}

template <class T>
Tensor progression(T start, T step, int64_t count, DType dtype) {
  const Tensor result = empty({count}, dtype);
  char* const data = result.data();
  constexpr int64_t kChunk = 512;
  constexpr DType kType = std::is_integral_v<T> ? DType::Int64 : DType::Float64;
  const ElementLoop convert = kernels<CopyKernels>().converter(kType, dtype);
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    T values[kChunk];
    const void* source = values;
    for (int64_t first = begin; first < end; first += kChunk) {
      const int length = static_cast<int>(std::min(kChunk, end - first));
      const T offset = static_cast<T>(first), from = start, by = step;
      T* const target = dtype == kType ? reinterpret_cast<T*>(data) + first : values;
#pragma omp simd if (!std::is_integral_v<T>)
      for (int i = 0; i < length; ++i) target[i] = from + (offset + i) * by;
      if (dtype != kType) convert(data + first * item_size(dtype), &source, length);
    }
  });
  return result;
}

Tensor write_into(const char* op, const Tensor& target, const Tensor& source) {
  const Tensor safe = is_clobbered_by(source, target) ? clone(source) : source;
  begin_write(op, target);
  if (safe.data() != target.data()) copy_elements(target, safe);
  if (tracks(target, safe) && is_floating(target.dtype())) {
    // A view's old elements reach the gradient through its base, which zeroes them itself.
    record(op, {target}, {target, safe}, {}, [is_view = bool(target->base)](Backward& pass) {
      if (pass.needs(0) && !is_view) pass.set(0, zeros_like(pass.grad()));
      pass.set(1, pass.grad());
    });
  }
  return target;
}

}  // namespace

template <class T>
T item(const Tensor& tensor) {
  EMERY_CHECK(tensor.numel() == 1, "a tensor of shape ", tensor.shape(), " has ", tensor.numel(),
              " elements and cannot be converted to a scalar");
  T value;
  const void* source = tensor.data();
  constexpr DType kType = std::is_integral_v<T> ? DType::Int64 : DType::Float64;
  kernels<CopyKernels>().converter(tensor.dtype(), kType)(&value, &source, 1);
  return value;
}

template double item(const Tensor&);
template int64_t item(const Tensor&);

void check_fits(const char* op, const Tensor& value, DType dtype) {
  if (!value->is_number || dtype == DType::Bool || dtype == value.dtype() || is_floating(dtype))
    return;
  const double number = item<double>(value), span = std::ldexp(1.0, 8 * item_size(dtype));
  const double limit = dtype == DType::UInt8 ? span : span / 2;
  EMERY_CHECK(number >= -limit && number < limit, op, ": the value ", number,
              " cannot be converted to ", dtype, " without overflow");
}

Tensor full(const Dims& shape, const Operand& value, DType dtype) {
  return fill_(empty(shape, dtype), value);
}

Tensor zeros(const Dims& shape, DType dtype) { return full(shape, 0, dtype); }

Tensor empty_like(const Tensor& input, std::optional<DType> dtype) {
  return empty_ordered_like(input.shape(), dtype.value_or(input.dtype()), {input});
}

Tensor full_like(const Tensor& input, const Operand& value, std::optional<DType> dtype) {
  return fill_(empty_like(input, dtype), value);
}

Tensor zeros_like(const Tensor& input) { return full_like(input, 0); }

Tensor arange(const Operand& start, const Operand& end, const Operand& step,
              std::optional<DType> dtype) {
  const double first = item<double>(start), last = item<double>(end), stride = item<double>(step);
  const double steps = std::ceil((last - first) / stride);
  EMERY_CHECK(stride != 0 && steps >= 0 && steps < 0x1p60, "arange: cannot count from ", first,
              " to ", last, " in steps of ", stride);
  if (is_floating(start.dtype()) || is_floating(end.dtype()) || is_floating(step.dtype())) {
    return progression(first, stride, static_cast<int64_t>(steps), dtype.value_or(default_dtype()));
  }
  const int64_t from = item<int64_t>(start), by = item<int64_t>(step);
  const __int128 distance = static_cast<__int128>(item<int64_t>(end)) - from;
  const int64_t count = static_cast<int64_t>((distance + by + (by > 0 ? -1 : 1)) / by);
  return progression(from, by, count, dtype.value_or(DType::Int64));
}

Tensor linspace(double start, double end, int64_t steps, std::optional<DType> dtype) {
  EMERY_CHECK(steps >= 0, "linspace: steps cannot be negative, but is ", steps);
  const Tensor values = progression(start, (end - start) / std::max<int64_t>(steps - 1, 1), steps,
                                    dtype.value_or(default_dtype()));
  if (steps > 1) copy_elements(values.alias({}, {}, steps - 1), Operand(end));
  return values;
}

Tensor clone(const Tensor& input) { return copied_into("clone", empty_like(input), input); }

Tensor contiguous(const Tensor& input) {
  if (input.is_contiguous()) return input;
  return copied_into("contiguous", empty(input.shape(), input.dtype()), input);
}

Tensor cast(const Tensor& input, DType dtype) {
  return input.dtype() == dtype ? input : copied_into("to", empty_like(input, dtype), input);
}

Tensor packed(const Tensor& input, DType dtype) {
  return input ? packed_as(input.shape(), input, dtype) : input;
}

Tensor copy_(const Tensor& target, const Operand& source) {
  EMERY_CHECK(broadcasts_to(source.shape(), target.shape()), "copy_: a source of shape ",
              source.shape(), " cannot be broadcast to the target's shape ", target.shape());
  check_fits("copy_", source, target.dtype());
  return write_into("copy_", target, source);
}

Tensor fill_(const Tensor& target, const Operand& value) {
  EMERY_CHECK(value.ndim() == 0,
              "fill_: the value must be a number or a tensor with no dimensions, but has shape ",
              value.shape());
  check_fits("fill_", value, target.dtype());
  return write_into("fill_", target, value);
}

DType common_real_type(const char* op, Tensors tensors) {
  const DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    EMERY_CHECK(!tensor || tensor.dtype() == dtype, op,
                ": the tensors must have one dtype, but got ", dtype, " and ", tensor.dtype(),
                "; convert one with .float() or .double()");
  }
  EMERY_CHECK_AS(NotImplemented, dtype == DType::Float32 || dtype == DType::Float64, op,
                 ": needs float32 or float64, but got ", dtype, "; convert with .float()");
  return dtype;
}

}  // namespace emery
