#pragma once

// How ops record what they did.
//
// A view shares its base's elements, and so its fate: a tracked write to a view becomes a step in
// the base's history, and every view then derives its own history afresh from the base's.

#include "autograd/grad_mode.h"
#include "autograd/node.h"

namespace emery {

// False for an undefined tensor.
inline bool requires_grad(const Tensor& tensor) {
  if (!tensor) return false;
  if (tensor->leaf_requires_grad || tensor->grad_fn) return true;
  return tensor->base && !tensor->cut_from_base &&
         (tensor->base->leaf_requires_grad || tensor->base->grad_fn);
}

// Whether an op on these inputs must be recorded.
template <class... Inputs>
bool tracks(const Inputs&... inputs) {
  return (requires_grad(inputs) || ...) && grad_enabled();
}
bool tracks_any(Tensors inputs);

// For a list of saved tensors: `tensor` if the gradient of `input` will be asked for.
inline Tensor needed_by(const Tensor& input, const Tensor& tensor) {
  return requires_grad(input) ? tensor : Tensor();
}

template <class Rule>
class RuleNode final : public Node {
 public:
  RuleNode(const char* name, Rule rule) : Node(name), rule_(std::move(rule)) {}
  void backward(Backward& pass) override { rule_(pass); }

 private:
  Rule rule_;
};

// Makes `node` the origin of `outputs`. Inputs and saved tensors may be undefined, and saved
// tensors may be outputs. An output that is also an input counts as written in place.
void connect(Ref<Node> node, Tensors outputs, Tensors inputs, Tensors saved);

// Records an op whose `rule(Backward&)` is written with tensor ops, and so can be differentiated
// again. A rule captures plain values only: tensors go in `saved`, where they are checked for
// later writes and freed after use.
template <class Rule>
void record(const char* name, Tensors outputs, Tensors inputs, Tensors saved, Rule rule) {
  connect(new RuleNode<Rule>(name, std::move(rule)), outputs, inputs, saved);
}

// The same for a rule that calls kernels directly. A second derivative through it is an error.
template <class Rule>
void record_fused(const char* name, Tensors outputs, Tensors inputs, Tensors saved, Rule rule) {
  Node* node = new RuleNode<Rule>(name, std::move(rule));
  node->twice_differentiable = false;
  connect(node, outputs, inputs, saved);
}

// Call before writing into an existing tensor. Refuses a write that would crash, be ambiguous or
// falsify a gradient, and counts the write.
void begin_write(const char* op, const Tensor& target);

// Notes that `view` was just made from `parent`. Call it before recording the view's op.
void mark_view(const Tensor& view, const Tensor& parent);

Edge gradient_edge(const Tensor& tensor);
Ref<Node> grad_fn(const Tensor& tensor);

void set_requires_grad(const Tensor& tensor, bool value);
void retain_grad(const Tensor& tensor);
Ref<Hook>& hook_of(const Tensor& tensor);

// Python's `.data`: the same elements, with neither history nor a shared count of writes.
Tensor untracked_alias(const Tensor& tensor);
void set_data(const Tensor& tensor, const Tensor& data);
void set_grad(const Tensor& tensor, const Tensor& grad);
void detach_in_place(const Tensor& tensor);

// Adds to `tensor.grad`.
void accumulate_grad(const Tensor& tensor, Tensor grad);

// The node that stands for a leaf in the graph.
class Accumulator final : public Node {
 public:
  explicit Accumulator(Tensor leaf);
  void backward(Backward&) override {}
  void visit_references(Visitor& visitor) const override;
  const Tensor leaf;

 private:
  void withdraw_weak_pointers() override;
};

// The leaf that `node` stands for, or null.
inline const Tensor* leaf_of(const Node& node) {
  return node.inputs.empty() ? &static_cast<const Accumulator&>(node).leaf : nullptr;
}

}  // namespace emery
