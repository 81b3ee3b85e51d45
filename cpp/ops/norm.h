#pragma once

// Weights, biases and running statistics may be undefined.

#include <optional>

#include "core/tensor.h"

namespace emery {

// Estimates of each channel's mean and variance, which training updates and evaluation uses.
struct RunningStatistics {
  Tensor mean, variance;
  double momentum;
};

// These three take (N, C, ...) inputs.
Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const RunningStatistics& running, bool training, double epsilon);
Tensor instance_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const RunningStatistics& running, bool use_input_stats, double epsilon);
Tensor group_norm(const Tensor& input, int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon);

// These two work over the last dimensions, which must have the given shape.
Tensor layer_norm(const Tensor& input, const Dims& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon);
Tensor rms_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                std::optional<double> epsilon);

}  // namespace emery
