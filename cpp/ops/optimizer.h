#pragma once

// Ops on all of a model's parameters at once. None of them is recorded in the history.

#include <array>

#include "core/function_ref.h"
#include "core/tensor.h"
#include "kernels/optimizer.h"

namespace emery {

// The names of a rule's buffers in an optimizer's state; null for those not in use.
using BufferNames = std::array<const char*, kMostBuffers>;

// A parameter with its gradient and its state.
struct Trainee {
  Tensor parameter, grad;
  std::array<Tensor, kMostBuffers> buffers;
  Tensor step;  // Counts the updates so far, for rules that need it.
  bool is_new = false;
};

using ApplyRule = FunctionRef<void(const Segment*, int64_t)>;

// Checks every trainee, then updates them all.
void optimizer_step(const char* op, std::span<const Trainee> trainees, const BufferNames& names,
                    ApplyRule apply);

// These skip parameters without a gradient.
void zero_grads(Tensors parameters, bool set_to_none);
Tensor grad_norm(Tensors parameters);  // Euclidean, over all the gradients.
void scale_grads(Tensors parameters, double factor);
void clamp_grads(Tensors parameters, double limit);

}  // namespace emery
