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
// {L}, from the lower triangle.
TensorVector cholesky(const Tensor& a);
// {Q, R}, or {R}. A complete Q is square.
TensorVector qr(const Tensor& a, bool with_q, bool complete);

}  // namespace emery::linalg
