#include "ops/loss.h"

#include "autograd/history.h"
#include "kernels/squared_error.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"

namespace emery {
namespace {

using Terms = const ElementOp::Terms&;

const ElementOp squared_error{
    "squared_error",
    0,
    {{ElementOp::kX | ElementOp::kY, [](Terms t) { return (t.x - t.y) * (t.grad * 2); }},
     {ElementOp::kX | ElementOp::kY, [](Terms t) { return (t.y - t.x) * (t.grad * 2); }}}};

// (a - b) * grad * factor, where `grad` is a scalar.
Tensor scaled_difference(const Tensor& a, const Tensor& b, const Tensor& grad, double factor) {
  if (grad_enabled()) return (a - b) * (grad * factor);
  Tensor result = empty(a.shape(), a.dtype());
  with_real(a.dtype(), [&]<class T>(T) {
    kernels<SquaredErrorKernels<T>>().scaled_difference(packed(a).data<T>(), packed(b).data<T>(),
                                                        *grad.data<T>() * factor, result.data<T>(),
                                                        result.numel());
  });
  return result;
}

}  // namespace

Tensor reduce_losses(const Tensor& losses, LossReduction reduction) {
  if (reduction == LossReduction::kNone) return losses;
  return reduction == LossReduction::kMean ? mean(losses) : sum(losses);
}

Tensor mse_loss(const Tensor& input, const Tensor& target, LossReduction reduction,
                const Tensor& weight) {
  EMERY_CHECK(input.shape() == target.shape(), "mse_loss: the input ", input.shape(),
              " and the target ", target.shape(), " must have the same shape");
  const DType dtype = promote(input.dtype(), target.dtype());
  EMERY_CHECK_AS(NotImplemented, is_floating(dtype),
                 "mse_loss: needs floating-point tensors, but got ", dtype);
  if (weight) {
    EMERY_CHECK_AS(Value, weight.shape() == input.shape(), "mse_loss: the input ", input.shape(),
                   " and the weight ", weight.shape(), " must have the same shape");
    const Tensor losses = squared_error(input, target) * weight;
    return reduction == LossReduction::kMean ? sum(losses) / sum(weight)
                                             : reduce_losses(losses, reduction);
  }
  if (reduction == LossReduction::kNone || dtype != compute_type(dtype))
    return reduce_losses(squared_error(input, target), reduction);

  const Tensor a = cast(input, dtype), b = cast(target, dtype);
  const double divisor = reduction == LossReduction::kMean ? a.numel() : 1;
  Tensor loss = empty({}, dtype);
  with_real(dtype, [&]<class T>(T) {
    *loss.data<T>() = kernels<SquaredErrorKernels<T>>().total(packed(a).data<T>(),
                                                              packed(b).data<T>(), a.numel()) /
                      divisor;
  });
  if (tracks(a, b)) {
    record("mse_loss", {loss}, {a, b}, {a, b}, [divisor](Backward& pass) {
      for (int side : {0, 1}) {
        if (!pass.needs(side)) continue;
        pass.set(side, scaled_difference(pass.saved(side), pass.saved(1 - side), pass.grad(),
                                         2 / divisor));
      }
    });
  }
  return loss;
}

}  // namespace emery
