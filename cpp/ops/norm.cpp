#include "ops/norm.h"

#include <limits>

#include "autograd/history.h"
#include "kernels/norm.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"
#include "ops/views.h"

namespace emery {
namespace {

enum Slot { kInput, kWeight, kBias, kSavedMoments = 2 };

template <class T>
const NormKernels<T>& kernels_for(const Norm& norm) {
  if (norm.across_batch) return kernels<BatchNormKernels<T>>();
  return kernels<GroupNormKernels<T>>();
}

// The gradients from tensor ops, which can be differentiated again.
void backward_by_ops(const Norm& norm, Backward& pass) {
  const Dims shape{norm.samples, norm.groups, norm.channels / norm.groups, norm.plane};
  const Dims within = norm.across_batch ? Dims{0, 3} : Dims{2, 3};
  const auto average = [&](const Tensor& terms) { return mean(terms, within, true); };
  const Tensor input = pass.saved(kInput), weight = pass.saved(kWeight);
  const Tensor grad = reshape(pass.grad(), shape);
  const auto given = [&](int field) {
    return cast(view(select(pass.saved(kSavedMoments), 1, field), {-1, 1, 1}), input.dtype());
  };

  Tensor centred = reshape(input, shape);
  if (norm.centres) centred = centred - (norm.measures ? average(centred) : given(0));
  const Tensor variance = norm.measures ? average(op::square(centred)) : given(1);
  const Tensor scale = 1 / op::sqrt(variance + norm.epsilon), standard = centred * scale;
  if (pass.needs(kInput)) {
    const Tensor weighted = weight ? grad * reshape(weight, {shape[1], shape[2], 1}) : grad;
    Tensor slope = weighted;
    if (norm.measures) slope = slope - standard * average(weighted * standard);
    if (norm.measures && norm.centres) slope = slope - average(weighted);
    pass.set(kInput, reshape(slope * scale, input.shape()));
  }
  for (const Slot slot : {kWeight, kBias}) {
    if (!pass.needs(slot)) continue;
    const Tensor terms = slot == kWeight ? grad * standard : grad;
    pass.set(slot, reshape(sum(terms, {0, 3}), pass.input_shape(slot)));
  }
}

void backward_by_kernel(const Norm& norm, Backward& pass) {
  const bool owns_grad = !pass.grad().is_contiguous() || is_sole_owner(pass.grad());
  const Tensor grad = packed(pass.grad());
  const DType dtype = grad.dtype();
  Tensor grads[] = {owns_grad ? grad : empty(grad.shape(), dtype), {}, {}};
  for (const Slot slot : {kWeight, kBias}) {
    if (pass.needs(slot)) grads[slot] = empty(pass.input_shape(slot), dtype);
  }
  with_real(dtype, [&]<class T>(T) {
    kernels_for<T>(norm).backward(
        norm, packed(pass.saved(kInput)).data<T>(), packed(pass.saved(kWeight)).data_or_null<T>(),
        pass.saved(kSavedMoments).data<Moments>(), grad.data<T>(), grads[kInput].data<T>(),
        grads[kWeight].data_or_null<T>(), grads[kBias].data_or_null<T>());
  });
  for (const Slot slot : {kInput, kWeight, kBias}) pass.set(slot, std::move(grads[slot]));
}

void backward(const Norm& norm, Backward& pass) {
  if (pass.grad().numel() > 0)
    return grad_enabled() ? backward_by_ops(norm, pass) : backward_by_kernel(norm, pass);
  for (const Slot slot : {kInput, kWeight, kBias}) {
    if (pass.needs(slot)) pass.set(slot, zeros(pass.input_shape(slot), pass.grad().dtype()));
  }
}

// Moves the estimates towards the sets' mean and unbiased variance, averaged for each channel.
template <class T>
void update(const char* op, const Norm& norm, const Moments* moments,
            const RunningStatistics& running) {
  const int64_t sets = norm.across_batch ? 1 : norm.samples;
  const double count = norm.samples / sets * norm.plane, rate = running.momentum;
  const auto blend = [&](const Tensor& estimates, double Moments::* field, double factor) {
    begin_write(op, estimates);
    for (int64_t c = 0, stride = estimates.stride(0); c < norm.channels; ++c) {
      double total = 0;
      for (int64_t set = 0; set < sets; ++set) total += moments[set * norm.channels + c].*field;
      T& estimate = estimates.data<T>()[c * stride];
      estimate = (1 - rate) * estimate + rate * factor * total;
    }
  };
  blend(running.mean, &Moments::mean, 1.0 / sets);
  blend(running.variance, &Moments::variance, count / (count - 1) / sets);
}

Tensor normalize(const char* op, const Norm& norm, const Tensor& input, const Tensor& weight,
                 const Tensor& bias, const RunningStatistics& running = {}) {
  const DType dtype = common_real_type(op, {input, weight, bias, running.mean, running.variance});
  const int64_t sets =
      input.numel() == 0 ? 0 : norm.groups * (norm.across_batch ? 1 : norm.samples);
  const Tensor statistics = empty({sets, sizeof(Moments) / sizeof(double)}, DType::Float64);
  Moments* const moments = statistics.data<Moments>();
  Tensor result = empty(input.shape(), dtype);
  if (sets > 0) {
    with_real(dtype, [&]<class T>(T) {
      if (!norm.measures) {
        const Tensor means = packed(running.mean), variances = packed(running.variance);
        for (int64_t c = 0; c < sets; ++c)
          moments[c] = {means.data<T>()[c], variances.data<T>()[c]};
      }
      kernels_for<T>(norm).forward(norm, packed(input).data<T>(), packed(weight).data_or_null<T>(),
                                   packed(bias).data_or_null<T>(), moments, result.data<T>());
      if (norm.measures && running.mean) update<T>(op, norm, moments, running);
    });
  }
  if (tracks(input, weight, bias)) {
    record(op, {result}, {input, weight, bias}, {input, weight, statistics},
           [norm](Backward& pass) { backward(norm, pass); });
  }
  return result;
}

void check_parameters(const char* op, const Tensor& input, const Dims& shape, Tensors parameters) {
  constexpr const char* kNames[] = {"weight", "bias", "running_mean", "running_var"};
  for (size_t i = 0; i < parameters.size(); ++i) {
    EMERY_CHECK(!parameters[i] || parameters[i].shape() == shape, op, ": the input ", input.shape(),
                " needs a ", kNames[i], " of shape ", shape, ", but got ", parameters[i].shape());
  }
}

// The norm whose groups are single channels.
Norm by_channel(const char* op, const Tensor& input, Tensors parameters, double epsilon) {
  EMERY_CHECK(input.ndim() >= 2, op, ": needs an (N, C, ...) input, but got ", input.shape());
  const int64_t channels = input.size(1);
  check_parameters(op, input, {channels}, parameters);
  return {input.size(0), channels, input.shape().slice(2, input.ndim()).product(), channels,
          epsilon};
}

Tensor tracking_norm(const char* op, const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const RunningStatistics& running, bool across_batch, bool measures,
                     double epsilon) {
  Norm norm = by_channel(op, input, {weight, bias, running.mean, running.variance}, epsilon);
  norm.across_batch = across_batch || !measures;
  norm.measures = measures;
  EMERY_CHECK(measures || (running.mean && running.variance), op,
              ": needs running_mean and running_var when it does not measure its input");
  EMERY_CHECK_AS(Value, !running.mean == !running.variance, op,
                 ": needs both running_mean and running_var, or neither");
  EMERY_CHECK(!tracks(running.mean, running.variance), op,
              ": has no derivative with respect to the running statistics; detach them");
  EMERY_CHECK_AS(Value, !measures || norm.plane * (across_batch ? norm.samples : 1) != 1, op,
                 ": needs more than 1 value per channel when training, but got ", input.shape());

  // A channels-last input is a matrix with a row for each pixel, and so needs no copy.
  if (norm.across_batch && input.ndim() > 2 && !input.is_contiguous() && input.stride(1) == 1) {
    Dims to_last{0}, from_last{0, input.ndim() - 1};
    for (int d = 2; d < input.ndim(); ++d) to_last.push_back(d), from_last.push_back(d - 1);
    to_last.push_back(1);
    norm.samples *= std::exchange(norm.plane, 1);
    return permute(normalize(op, norm, permute(input, to_last), weight, bias, running), from_last);
  }
  return normalize(op, norm, input, weight, bias, running);
}

Tensor trailing_norm(const char* op, const Tensor& input, const Dims& shape, const Tensor& weight,
                     const Tensor& bias, double epsilon, bool centres) {
  const int leading = input.ndim() - shape.size();
  EMERY_CHECK(!shape.empty() && leading >= 0 && input.shape().slice(leading, input.ndim()) == shape,
              op, ": the input's shape must end with normalized_shape ", shape, ", but is ",
              input.shape());
  check_parameters(op, input, shape, {weight, bias});
  Norm norm{input.shape().slice(0, leading).product(), shape.product(), 1, 1, epsilon};
  norm.centres = centres;
  if (!weight && !bias) std::swap(norm.channels, norm.plane);
  return normalize(op, norm, input, weight, bias);
}

}  // namespace

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const RunningStatistics& running, bool training, double epsilon) {
  EMERY_CHECK_AS(Value, training ? epsilon > 0 : epsilon >= 0,
                 "batch_norm: eps cannot be negative, nor zero in training, but is ", epsilon);
  return tracking_norm("batch_norm", input, weight, bias, running, true, training, epsilon);
}

Tensor instance_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const RunningStatistics& running, bool use_input_stats, double epsilon) {
  return tracking_norm("instance_norm", input, weight, bias, running, false, use_input_stats,
                       epsilon);
}

Tensor group_norm(const Tensor& input, int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  Norm norm = by_channel("group_norm", input, {weight, bias}, epsilon);
  EMERY_CHECK(groups > 0 && norm.channels % groups == 0, "group_norm: the channels of ",
              input.shape(), " cannot be divided into ", groups, " groups");
  norm.groups = groups;
  return normalize("group_norm", norm, input, weight, bias);
}

Tensor layer_norm(const Tensor& input, const Dims& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  return trailing_norm("layer_norm", input, shape, weight, bias, epsilon, true);
}

Tensor rms_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                std::optional<double> epsilon) {
  const double resolution = with_real(
      input.dtype(), []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
  return trailing_norm("rms_norm", input, shape, weight, {}, epsilon.value_or(resolution), false);
}

}  // namespace emery
