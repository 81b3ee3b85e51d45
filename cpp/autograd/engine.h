#pragma once

#include <functional>

#include "core/tensor.h"

namespace emery {

struct BackwardOptions {
  bool retain_graph = false;  // Keep saved tensors, so that the graph can be walked again.
  bool create_graph = false;  // Record the backward pass itself.
};

// Adds the gradients of `roots`, weighted by `seeds`, to the `grad` of each of `targets`, or of
// every leaf if there are no targets. An undefined seed stands for 1 and needs a one-element root.
void backward(Tensors roots, Tensors seeds, Tensors targets, BackwardOptions options);

// For hooks: calls `action` once, however often it is given, when this thread's innermost
// `backward` has filled every `grad`. Does nothing under `gradients`, or if the pass fails.
void after_backward(const void* identity, std::function<void()> action);

// Returns the gradients instead. That of a target on which no root depends is undefined.
TensorVector gradients(Tensors roots, Tensors seeds, Tensors targets, BackwardOptions options);

}  // namespace emery
