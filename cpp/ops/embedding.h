#pragma once

#include <optional>

#include "core/tensor.h"

namespace emery {

struct EmbeddingOptions {
  std::optional<int64_t> padding_index;  // This row gets no gradient, and no place in a bag.
  bool scales_by_frequency;              // A row's gradient is the mean over its uses.
};

// The rows of `weight` that `input` names, with the shape (*input.shape, row length).
Tensor embedding(const Tensor& input, const Tensor& weight, EmbeddingOptions options);

enum class BagMode { kSum, kMean, kMax };

// Bag b combines the rows that the vector `input` names from offsets[b] up to the next offset.
// `factors` may be undefined. An empty bag gives zeros.
Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                     bool includes_last_offset, BagMode mode, const Tensor& factors,
                     EmbeddingOptions options);

}  // namespace emery
