#pragma once

// Factorisations of batches of float32 or float64 matrices. They record no history: gradients are
// in emery/linalg.py. Where the numbers allow no answer, the list of results is empty.

#include "core/tensor.h"

namespace emery::linalg {

// {x}, for which a x = b. The batch dimensions broadcast.
TensorVector solve(const Tensor& a, const Tensor& b);
TensorVector invert(const Tensor& a);
// {sign, logarithm of the size}
TensorVector slogdet(const Tensor& a);
TensorVector determinant(const Tensor& a);
// {L}. This and `eigh` read the lower triangle.
TensorVector cholesky(const Tensor& a);

// How many vectors to compute: as many as the shorter side, or a basis of each side.
enum class Vectors { kNone, kReduced, kComplete };

// Vectors that are not asked for are left out of {Q, R}, {values, vectors} and {U, S, Vh}.
TensorVector qr(const Tensor& a, Vectors vectors);
TensorVector eigh(const Tensor& a, Vectors vectors);
TensorVector svd(const Tensor& a, Vectors vectors);

}  // namespace emery::linalg
