#pragma once

#include <optional>

#include "core/tensor.h"

namespace emery {

// PyTorch's function of this name. `mask` may be undefined.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& mask, double dropout, bool causal,
                                    std::optional<double> scale, bool grouped);

}  // namespace emery
