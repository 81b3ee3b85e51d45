#pragma once

#include "core/tensor.h"

namespace emery {

// Sees the gradient of one tensor, and returns the gradient to use instead.
class Hook : public Object {
 public:
  virtual Tensor operator()(const Tensor& grad) = 0;
};

// Where a tensor's gradient goes: one output of a node. Empty if the tensor needs none.
struct Edge {
  Ref<Node> node;
  int index = 0;
  explicit operator bool() const { return static_cast<bool>(node); }
};

class Backward;

// One op in the history of a tensor. "Inputs" and "outputs" are those of the forward pass.
class Node : public Object {
 public:
  struct Output {
    Dims shape;
    DType dtype;
    Ref<Hook> hook;
    TensorImpl* retainer = nullptr;  // Weak: the tensor that asked to keep this gradient.
  };

  // A tensor that backward needs. It holds an alias without history, because an output that was
  // held directly would own the node that owns it.
  struct Saved {
    Tensor value;
    uint64_t version = 0;
    Edge origin;
    int output_index = -1;  // Stands in for `origin` when the tensor is an output of this node.
  };

  explicit Node(const char* name) : name(name) {}

  virtual void backward(Backward& pass) = 0;
  void visit_references(Visitor& visitor) const override;

  // Gives the node its place in time. Call it once its inputs are known.
  void stamp();

  const char* name;
  // Greater than that of every node that this one depends on, so descending order is topological.
  uint64_t sequence = 0;
  PoolVector<Edge> inputs;
  PoolVector<Output> outputs;  // Never resized once filled: tensors point into it.
  PoolVector<Saved> saved;
  bool saved_released = false;
  bool twice_differentiable = true;

 protected:
  ~Node() override;
};

// What a node's backward rule reads and writes.
class Backward {
 public:
  Backward(Node& node, Tensors grads, TensorVector& results, const PoolVector<char>& wanted)
      : node_(node), grads_(grads), results_(results), wanted_(wanted) {}

  // With several outputs, the gradient of an unused one is undefined.
  const Tensor& grad(int output = 0) const { return grads_[output]; }
  Tensor saved(int index) const;
  bool needs(int input) const { return wanted_[input]; }
  // The engine sums the gradient over broadcast axes and casts it to the input's type.
  void set(int input, Tensor grad) { results_[input] = std::move(grad); }

  // Known only for inputs that need a gradient.
  const Dims& input_shape(int input) const;
  const Node& node() const { return node_; }

 private:
  Node& node_;
  Tensors grads_;
  TensorVector& results_;
  const PoolVector<char>& wanted_;
};

}  // namespace emery
