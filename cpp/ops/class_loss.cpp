// Losses against class numbers. With smoothing e, class weights w and target t, an item's loss is
// -(1 - e) w[t] log p[t] - (e / classes) sum(w log p). The kernels do what concerns every class;
// the term for the target is added here.

#include <numeric>

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/loss.h"
#include "ops/reduction.h"
#include "ops/softmax.h"
#include "ops/views.h"

namespace emery {
namespace {

struct ClassLoss {
  const char* op;
  bool takes_scores;  // Otherwise the input holds log-probabilities.
  int64_t ignore_index;
  LossReduction reduction;
  double smoothing;
  ClassShape shape = {};
  double divisor = 1;

  int64_t items() const { return shape.outer * shape.inner; }
};

// Contiguous operands. `weight` is defined if there is smoothing, and `normalisers` for scores.
struct Operands {
  Tensor input, target, weight, normalisers;
};

int class_axis(const Tensor& input) { return input.ndim() > 1; }

template <class T>
Normalisers<T> split_normalisers(const Tensor& both) {
  return {both.data<T>(), both.data<T>() + both.size(1)};
}

// Calls visit(item, position of its target in the input, weight) for the items that count.
template <class T, class Visit>
void for_targets(const ClassLoss& loss, const Operands& operands, const Visit& visit) {
  const auto [outer, classes, inner] = loss.shape;
  const int64_t* targets = operands.target.data<int64_t>();
  const T* weights = operands.weight.data_or_null<T>();
  for (int64_t i = 0, item = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j, ++item) {
      const int64_t target = targets[item];
      if (target == loss.ignore_index) continue;
      EMERY_CHECK_AS(Index, target >= 0 && target < classes, loss.op, ": the target ",
                     targets[item], " is out of range for ", loss.shape.classes, " classes");
      visit(item, (i * classes + target) * inner + j, weights ? weights[target] : T{1});
    }
  }
}

// Also sets the divisor and the normalisers.
template <class T>
Tensor evaluate(ClassLoss& loss, Operands& operands) {
  const DType dtype = operands.input.dtype();
  const T* input = operands.input.data<T>();
  const Tensor spread = loss.smoothing > 0 ? empty({loss.items()}, dtype) : Tensor();
  Normalisers<T> normalisers{};
  if (loss.takes_scores && operands.input.numel() > 0) {
    operands.normalisers = empty({2, loss.items()}, dtype);
    normalisers = split_normalisers<T>(operands.normalisers);
    kernels<SoftmaxKernels<T>>().normalise(loss.shape, input, normalisers,
                                           spread ? operands.weight.data<T>() : nullptr,
                                           spread.data_or_null<T>());
  }
  const bool itemised = loss.reduction == LossReduction::kNone;
  Tensor result = itemised ? zeros(operands.target.shape(), dtype) : empty({}, dtype);
  const double kept = 1 - loss.smoothing, shared = loss.smoothing / loss.shape.classes;
  double total = 0, total_weight = 0;
  for_targets<T>(loss, operands, [&](int64_t item, int64_t place, T weight) {
    T surprise = -input[place];
    if (normalisers.peak)
      surprise = (surprise + normalisers.peak[item]) + normalisers.log_sum[item];
    const double value = kept * weight * surprise - (spread ? shared * spread.data<T>()[item] : 0);
    if (itemised) result.data<T>()[item] = value;
    total += value;
    total_weight += weight;
  });
  if (loss.reduction == LossReduction::kMean) loss.divisor = total_weight;
  if (!itemised) *result.data<T>() = total / loss.divisor;
  return result;
}

// The gradient for the input. Without `through_softmax`, that for the log-probabilities.
template <class T>
Tensor gradient(const ClassLoss& loss, const Operands& operands, const Tensor& upstream,
                bool through_softmax) {
  const Tensor& input = operands.input;
  const bool dense = input.numel() > 0 && (through_softmax || loss.smoothing > 0);
  Tensor result = dense ? empty(input.shape(), input.dtype()) : zeros(input.shape(), input.dtype());
  const T* grads = upstream.data<T>();
  const int64_t step = loss.reduction == LossReduction::kNone;
  const double kept = (1 - loss.smoothing) / loss.divisor;
  if (dense) {
    const T* weights = loss.smoothing > 0 ? operands.weight.data<T>() : nullptr;
    const double shared = loss.smoothing / loss.shape.classes / loss.divisor;
    const double all_shares =
        weights ? shared * std::accumulate(weights, weights + loss.shape.classes, 0.0) : 0;
    PoolVector<T> scale(loss.items()), spread_scale(loss.items());
    for_targets<T>(loss, operands, [&](int64_t item, int64_t, T weight) {
      if (through_softmax) scale[item] = grads[item * step] * (kept * weight + all_shares);
      spread_scale[item] = grads[item * step] * shared;
    });
    kernels<SoftmaxKernels<T>>().scaled_probabilities(
        loss.shape, input.data<T>(), split_normalisers<T>(operands.normalisers), scale.data(),
        weights, spread_scale.data(), result.data<T>());
  }
  for_targets<T>(loss, operands, [&](int64_t item, int64_t place, T weight) {
    result.data<T>()[place] -= static_cast<T>(grads[item * step] * (kept * weight));
  });
  return result;
}

Tensor backward(const ClassLoss& loss, Backward& pass) {
  const Tensor input = pass.saved(0), &grad = pass.grad();
  const Operands operands{packed(input), pass.saved(1), pass.saved(2), pass.saved(3)};
  const auto run = [&](const Tensor& upstream, bool through_softmax) {
    return with_real(input.dtype(), [&]<class T>(T) {
      return gradient<T>(loss, operands, upstream, through_softmax);
    });
  };
  if (!grad_enabled()) return run(packed(grad), loss.takes_scores);
  // The loss is linear in the log-probabilities, so their gradient is a constant times `grad`.
  const int axis = class_axis(input);
  const Tensor slopes = run(full(grad.shape(), 1, grad.dtype()), false) *
                        (grad.ndim() ? unsqueeze(grad, axis) : grad);
  return loss.takes_scores ? slopes - softmax(input, axis) * sum(slopes, {axis}, true) : slopes;
}

void check_scores(const char* op, const Tensor& input, const Tensor& weight) {
  EMERY_CHECK_AS(Value, input.ndim() > 0, op, ": the input needs a dimension of classes");
  common_real_type(op, {input, weight});
  EMERY_CHECK(!weight || weight.shape() == Dims{input.size(class_axis(input))}, op, ": the weight ",
              weight.shape(), " must have one value for each class of the input ", input.shape());
}

Tensor class_loss(ClassLoss loss, const Tensor& input, const Tensor& target, const Tensor& weight) {
  Dims items = input.shape();
  items.erase(class_axis(input));
  if (target.shape() != items && !(items.empty() && target.shape() == Dims{1})) {
    const bool batch_agrees = !items.empty() && target.ndim() > 0 && target.size(0) == items[0];
    fail(batch_agrees ? ErrorKind::Runtime : ErrorKind::Value,
         {loss.op, ": the input ", input.shape(), " needs a target of shape ", items, ", but got ",
          target.shape()});
  }
  EMERY_CHECK(!is_floating(target.dtype()) && target.dtype() != DType::Bool, loss.op,
              ": a target of class numbers must have an integer dtype, but has ", target.dtype(),
              "; convert it with .long()");
  EMERY_CHECK(!tracks(weight), loss.op, ": the class weights cannot require grad");
  loss.shape = classes_along(input.shape(), class_axis(input));
  Operands operands{packed(input), packed(items.empty() ? view(target, {}) : target, DType::Int64),
                    packed(weight)};
  if (loss.smoothing > 0 && !weight) operands.weight = full({loss.shape.classes}, 1, input.dtype());
  Tensor result = with_real(input.dtype(), [&]<class T>(T) { return evaluate<T>(loss, operands); });
  if (tracks(input)) {
    record(loss.op, {result}, {input},
           {input, operands.target, operands.weight, operands.normalisers},
           [loss](Backward& pass) { pass.set(0, backward(loss, pass)); });
  }
  return result;
}

Tensor soft_cross_entropy(const Tensor& input, Tensor target, const Tensor& weight,
                          LossReduction reduction, double smoothing) {
  const int axis = class_axis(input);
  if (smoothing > 0) target = target * (1 - smoothing) + smoothing / input.size(axis);
  if (weight) {
    Dims along_classes = Dims::filled(input.ndim(), 1);
    along_classes[axis] = input.size(axis);
    target = target * reshape(weight, along_classes);
  }
  return reduce_losses(-sum(log_softmax(input, axis) * target, {axis}), reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                     int64_t ignore_index, LossReduction reduction, double label_smoothing) {
  constexpr const char* kOp = "cross_entropy";
  check_scores(kOp, input, weight);
  EMERY_CHECK(label_smoothing >= 0 && label_smoothing <= 1,
              "cross_entropy: label_smoothing must be from 0 to 1, but is ", label_smoothing);
  if (target.shape() != input.shape() || !is_floating(target.dtype()))
    return class_loss({kOp, true, ignore_index, reduction, label_smoothing}, input, target, weight);
  EMERY_CHECK(ignore_index < 0, "cross_entropy: ignore_index needs a target of class numbers");
  return soft_cross_entropy(input, target, weight, reduction, label_smoothing);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                int64_t ignore_index, LossReduction reduction) {
  check_scores("nll_loss", input, weight);
  return class_loss({"nll_loss", false, ignore_index, reduction, 0}, input, target, weight);
}

}  // namespace emery
