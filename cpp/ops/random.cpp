#include "ops/random.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "autograd/history.h"
#include "core/function_ref.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/random.h"
#include "ops/creation.h"

namespace emery {
namespace {

// Draws into a contiguous tensor of a computing type: the target itself where that is possible.
Tensor draw_into(const char* op, const Tensor& target, DType dtype, Generator* generator,
                 FunctionRef<void(RandomStream, const Tensor&)> draw) {
  const bool direct = target.is_contiguous() && target.dtype() == dtype && !tracks(target);
  const Tensor values = direct ? target : empty(target.shape(), dtype);
  if (direct) begin_write(op, target);
  draw((generator ? *generator : default_generator()).reserve(values.numel() * values.item_size()),
       values);
  return direct ? target : copy_(target, values);
}

DType real_type_for(const char* op, const Tensor& target) {
  EMERY_CHECK_AS(NotImplemented, is_floating(target.dtype()), op,
                 ": needs a floating-point tensor, but got ", target.dtype());
  return compute_type(target.dtype());
}

// Dropping is linear and its own transpose, so the gradient is dropped by the same stream.
Tensor drop(const Tensor& input, double probability, RandomStream stream) {
  Tensor result = empty(input.shape(), input.dtype());
  with_real(input.dtype(), [&]<class T>(T) {
    kernels<RandomKernels<T>>().dropout(stream, packed(input).data<T>(), result.data<T>(),
                                        input.numel(), probability);
  });
  if (tracks(input)) {
    record("dropout", {result}, {input}, {}, [probability, stream](Backward& pass) {
      pass.set(0, drop(pass.grad(), probability, stream));
    });
  }
  return result;
}

}  // namespace

Tensor uniform_(const Tensor& target, double low, double high, Generator* generator) {
  EMERY_CHECK(low <= high && std::isfinite(high - low),
              "uniform_: needs a finite range from low to high, but got ", low, " and ", high);
  return draw_into("uniform_", target, real_type_for("uniform_", target), generator,
                   [&](RandomStream stream, const Tensor& values) {
                     with_real(values.dtype(), [&]<class T>(T) {
                       kernels<RandomKernels<T>>().uniform(stream, values.data<T>(), values.numel(),
                                                           low, high);
                     });
                   });
}

Tensor normal_(const Tensor& target, double mean, double deviation, Generator* generator) {
  EMERY_CHECK(deviation >= 0, "normal_: std cannot be negative, but is ", deviation);
  return draw_into("normal_", target, real_type_for("normal_", target), generator,
                   [&](RandomStream stream, const Tensor& values) {
                     with_real(values.dtype(), [&]<class T>(T) {
                       kernels<RandomKernels<T>>().normal(stream, values.data<T>(), values.numel(),
                                                          mean, deviation);
                     });
                   });
}

Tensor integers_(const Tensor& target, int64_t low, int64_t high, Generator* generator) {
  EMERY_CHECK(low < high, "randint: low must be less than high, but got ", low, " and ", high);
  for (int64_t end : {low, high - 1}) check_fits("randint", Operand(end), target.dtype());
  return draw_into(
      "random_", target, DType::Int64, generator, [&](RandomStream stream, const Tensor& values) {
        kernels<RandomIntegerKernels>().integers(stream, values.data<int64_t>(), values.numel(),
                                                 low, static_cast<uint64_t>(high) - low);
      });
}

Tensor randperm(int64_t count, Generator* generator) {
  return draw_into("randperm", empty({count}, DType::Int64), DType::Int64, generator,
                   [&](RandomStream stream, const Tensor& values) {
                     kernels<RandomIntegerKernels>().permutation(stream, values.data<int64_t>(),
                                                                 count);
                   });
}

Tensor draw_categories(const Tensor& weights, int64_t count, Generator* generator) {
  EMERY_CHECK((weights.ndim() == 1 || weights.ndim() == 2) && is_floating(weights.dtype()),
              "multinomial: needs a floating-point vector or matrix, but got ", weights.dtype(),
              " of shape ", weights.shape());
  EMERY_CHECK(count > 0, "multinomial: the number of samples must be positive, but is ", count);
  Dims shape = weights.shape();
  const int64_t length = std::exchange(shape.back(), count);
  const Tensor uniform = uniform_(empty(shape, DType::Float64), 0, 1, generator),
               result = empty(shape, DType::Int64);
  const Tensor rows = packed(weights, compute_type(weights.dtype()));
  with_real(rows.dtype(), [&]<class T>(T) {
    parallel_for(
        result.numel() / count, 3.0 * length + 30.0 * count, [&](int64_t begin, int64_t end) {
          const Scratch<double> ends(length);
          for (int64_t row = begin; row < end; ++row) {
            const T* weight = rows.data<T>() + row * length;
            double total = 0;
            bool valid = true;
            for (int64_t j = 0; j < length; ++j) {
              valid &= weight[j] >= 0;
              ends[j] = total += weight[j];
            }
            EMERY_CHECK(valid && total > 0 && std::isfinite(total),
                        "multinomial: the weights must be finite and non-negative with a positive "
                        "sum, but those of row ",
                        row, " are not");
            for (int64_t i = row * count; i < (row + 1) * count; ++i) {
              // The target lies in (0, total], so a category of no weight is never the first to
              // reach it.
              const double target = std::max((1 - uniform.data<double>()[i]) * total,
                                             std::numeric_limits<double>::denorm_min());
              result.data<int64_t>()[i] =
                  std::lower_bound(ends.data(), ends.data() + length, target) - ends.data();
            }
          }
        });
  });
  return result;
}

Tensor dropout(const Tensor& input, double probability) {
  EMERY_CHECK_AS(Value, probability >= 0 && probability <= 1,
                 "dropout: the probability must be from 0 to 1, but is ", probability);
  common_real_type("dropout", {input});
  return drop(input, probability, default_generator().reserve(2 * input.numel()));
}

}  // namespace emery
