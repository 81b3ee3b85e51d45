// Softmax and the losses.

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/creation.h"
#include "ops/loss.h"
#include "ops/softmax.h"

namespace emery {
namespace {

using Self = const Tensor&;
using Flag = std::optional<bool>;

// The two flags are the older way to choose, and win if either is given.
LossReduction reduction_of(std::string_view op, Flag size_average, Flag reduce,
                           std::string_view name) {
  if (size_average || reduce)
    name = !reduce.value_or(true) ? "none" : size_average.value_or(true) ? "mean" : "sum";
  if (name == "mean") return LossReduction::kMean;
  EMERY_CHECK_AS(Value, name == "sum" || name == "none", op,
                 ": reduction must be 'none', 'mean' or 'sum', but is '", name, "'");
  return name == "sum" ? LossReduction::kSum : LossReduction::kNone;
}

template <auto normalise>
Tensor after_cast(Self input, std::optional<int64_t> dim, std::optional<DType> dtype) {
  // PyTorch's layers guess the axis of the classes from the number of dimensions.
  const int64_t usual = input.ndim() == 2 || input.ndim() > 3;
  return normalise(dtype ? cast(input, *dtype) : input, dim.value_or(usual));
}

const Bindings losses_bindings([](py::module_&) {
  def("softmax(input, dim=None, dtype=None)\n"
      "exp(input), scaled to sum to 1 along `dim`.",
      kBoth, after_cast<softmax>);
  def("log_softmax(input, dim=None, dtype=None)\n"
      "log(softmax(input)), without underflow.",
      kBoth, after_cast<log_softmax>);
  def("reduce_losses(op, losses, reduction, size_average=None, reduce=None)", kInternal,
      [](std::string_view op, Self losses, std::string_view name, Flag average, Flag reduce) {
        return reduce_losses(losses, reduction_of(op, average, reduce, name));
      });
  def("mse_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)\n"
      "The squared differences of `input` and `target`, by default averaged.",
      kInternal,
      [](Self input, Self target, Flag average, Flag reduce, std::string_view name, Self weight) {
        return mse_loss(input, target, reduction_of("mse_loss", average, reduce, name), weight);
      });
  const std::string class_loss =
      "(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean'";
  def("cross_entropy" + class_loss +
          ", label_smoothing=0.0)\n"
          "The loss of logits (N, C, ...) against class indices (N, ...) or probabilities (N, C, "
          "...).",
      kInternal,
      [](Self input, Self target, Self weight, Flag average, int64_t ignore_index, Flag reduce,
         std::string_view name, double smoothing) {
        return cross_entropy(input, target, weight, ignore_index,
                             reduction_of("cross_entropy", average, reduce, name), smoothing);
      });
  def("nll_loss" + class_loss +
          ")\nMinus each target class's entry in the log-probabilities (N, C, ...).",
      kInternal,
      [](Self input, Self target, Self weight, Flag average, int64_t ignore_index, Flag reduce,
         std::string_view name) {
        return nll_loss(input, target, weight, ignore_index,
                        reduction_of("nll_loss", average, reduce, name));
      });
});

}  // namespace
}  // namespace emery
