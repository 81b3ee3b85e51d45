#include "ops/softmax.h"

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"

namespace emery {
namespace {

Tensor gradient(bool log, int axis, const Tensor& output, const Tensor& grad) {
  if (grad_enabled()) {
    return log ? grad - op::exp(output) * sum(grad, {axis}, true)
               : output * (grad - sum(grad * output, {axis}, true));
  }
  Tensor result = empty(output.shape(), output.dtype());
  if (result.numel() == 0) return result;
  with_real(output.dtype(), [&]<class T>(T) {
    kernels<SoftmaxKernels<T>>().backward(classes_along(output.shape(), axis), log,
                                          output.data<T>(), packed(grad).data<T>(),
                                          result.data<T>());
  });
  return result;
}

Tensor normalised(const char* op, bool log, const Tensor& input, int64_t dim) {
  const DType dtype = input.dtype();
  if (is_floating(dtype) && dtype != compute_type(dtype))
    return cast(normalised(op, log, cast(input, compute_type(dtype)), dim), dtype);
  const int axis = wrap_dim(op, dim, input.ndim());
  Tensor output = empty(input.shape(), common_real_type(op, {input}));
  if (output.numel() > 0) {
    with_real(dtype, [&]<class T>(T) {
      kernels<SoftmaxKernels<T>>().forward(classes_along(input.shape(), axis), log,
                                           packed(input).data<T>(), output.data<T>());
    });
  }
  if (tracks(input)) {
    record(op, {output}, {input}, {output}, [log, axis](Backward& pass) {
      pass.set(0, gradient(log, axis, pass.saved(0), pass.grad()));
    });
  }
  return output;
}

}  // namespace

ClassShape classes_along(const Dims& shape, int axis) {
  if (shape.empty()) return {1, 1, 1};
  return {shape.slice(0, axis).product(), shape[axis],
          shape.slice(axis + 1, shape.size()).product()};
}

Tensor softmax(const Tensor& input, int64_t dim) {
  return normalised("softmax", false, input, dim);
}

Tensor log_softmax(const Tensor& input, int64_t dim) {
  return normalised("log_softmax", true, input, dim);
}

}  // namespace emery
