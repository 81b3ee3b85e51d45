#pragma once

// In all of these, an empty list of dims means every dimension.

#include <optional>

#include "ops/strided/traversal.h"

namespace emery {

AxisSet axes_of(const char* op, const Tensor& input, const Dims& dims);

Tensor sum(const Tensor& input, const Dims& dims = {}, bool keepdim = false,
           std::optional<DType> dtype = {});
Tensor nansum(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype);
Tensor mean(const Tensor& input, const Dims& dims = {}, bool keepdim = false,
            std::optional<DType> dtype = {});
Tensor prod(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype);
Tensor variance(const Tensor& input, const Dims& dims, double correction, bool keepdim);
Tensor logsumexp(const Tensor& input, const Dims& dims, bool keepdim);
// The Euclidean norm, whose gradient at zero is zero.
Tensor euclidean_norm(const Tensor& input, const Dims& dims, bool keepdim);
Tensor any(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& input, const Dims& dims = {}, bool keepdim = false);

enum class Extreme { kLargest, kSmallest };

// Ties share the gradient.
Tensor extreme(Extreme which, const Tensor& input, const Dims& dims, bool keepdim);

// The values and the positions of the first extremes along one dimension, or of the flattened
// input.
std::pair<Tensor, Tensor> locate_extreme(Extreme which, const Tensor& input,
                                         std::optional<int64_t> dim, bool keepdim);

// Undoes broadcasting from `shape`.
Tensor sum_to(const Tensor& input, const Dims& shape);

}  // namespace emery
