#pragma once

// A null generator stands for the default one. The in-place ops return `target`.

#include "core/generator.h"
#include "core/tensor.h"

namespace emery {

Tensor uniform_(const Tensor& target, double low, double high, Generator* generator);
Tensor normal_(const Tensor& target, double mean, double deviation, Generator* generator);
// From `low` up to, but not including, `high`.
Tensor integers_(const Tensor& target, int64_t low, int64_t high, Generator* generator);
Tensor randperm(int64_t count, Generator* generator);

// `count` indices for a vector of weights, or for each row of a matrix, drawn with replacement.
Tensor draw_categories(const Tensor& weights, int64_t count, Generator* generator);

// Zeroes each element with the given probability, and scales the others to keep the mean.
Tensor dropout(const Tensor& input, double probability);

}  // namespace emery
