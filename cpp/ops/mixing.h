#pragma once

// Products with sparse matrices. Embeddings, interpolation and padding are all of this kind, and so
// are their gradients, which use the transposed matrix.

#include "core/tensor.h"

namespace emery {

// Output targets[k] receives weights[k] times input sources[k], in order of k. All three are
// contiguous vectors without history; the first two are int64, and within range.
struct Mixture {
  int64_t inputs, outputs;
  Tensor targets, sources, weights;
};

// Mixes the rows of a float32 or float64 matrix. The weights have its dtype.
Tensor mix_rows(const char* op, const Mixture& mixture, const Tensor& input);

// Mixes along each of the last two dimensions.
Tensor mix_planes(const char* op, const Mixture& vertical, const Mixture& horizontal,
                  const Tensor& input);

}  // namespace emery
