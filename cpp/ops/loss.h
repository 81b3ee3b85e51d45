#pragma once

#include "core/tensor.h"

namespace emery {

enum class LossReduction { kNone, kMean, kSum };

Tensor reduce_losses(const Tensor& losses, LossReduction reduction);

Tensor mse_loss(const Tensor& input, const Tensor& target, LossReduction reduction,
                const Tensor& weight);

// The input is (C), (N, C) or (N, C, ...), and the target has its shape without C. The target of
// cross_entropy may instead be probabilities of the input's shape. `weight` may be undefined.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                     int64_t ignore_index, LossReduction reduction, double label_smoothing);
Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                int64_t ignore_index, LossReduction reduction);

}  // namespace emery
