#pragma once

// Elementwise updates of many arrays at once: the optimizers' steps and gradient clipping.
// The rules' fields are named and used as PyTorch's arguments are.

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

inline constexpr int kMostBuffers = 3;

// One parameter's arrays, each of `count` contiguous elements. Those that a rule ignores are null.
struct Segment {
  void* values;
  const void* grad;
  void* buffers[kMostBuffers];
  int64_t count;
  bool float64;
  double step;  // The number of this update, which is 1 for the first and only then.
};

// What every optimizer has. Weight decay is added to the gradient, after `maximize` negates it.
struct Descent {
  double lr, weight_decay;
  bool maximize;
};

// Buffers: the momentum, or null.
struct Sgd : Descent {
  double momentum, dampening;
  bool nesterov;
};

// Buffers: the gradient's mean, its mean square and, for AMSGrad, the largest mean square.
struct Adam : Descent {
  double beta1, beta2, eps;
  bool decoupled_weight_decay;
};

// Buffers: the mean square, the momentum or null, and for the centred form the mean.
struct RmsProp : Descent {
  double alpha, eps, momentum;
};

// Buffers: the sum of squares.
struct Adagrad : Descent {
  double lr_decay, eps;
};

// Buffers: the mean squares of the gradient and of the update.
struct Adadelta : Descent {
  double rho, eps;
};

// These two change `values` alone.
struct Scale {
  double factor;
};
struct Clamp {
  double limit;
};

// The threads share the elements of all segments, which must not overlap. Denormals count as zero.
template <class Rule>
struct UpdateKernel {
  void (*apply)(const Rule& rule, const Segment* segments, int64_t count);
};

struct NormKernel {
  static constexpr int64_t kBlock = 4096;
  // Sums the squares of `values` over each block of each segment, the last of which may be short.
  void (*sum_squares)(const Segment* segments, int64_t count, double* block_sums);
};

}  // namespace emery
