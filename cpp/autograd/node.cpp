#include "autograd/node.h"

#include "autograd/grad_mode.h"

namespace emery {

Node::~Node() {
  for (const Output& output : outputs) {
    if (output.retainer) output.retainer->retained_by = nullptr;
  }
}

void Node::stamp() {
  static uint64_t nodes_made = 0;
  sequence = ++nodes_made;
}

void Node::visit_references(Visitor& visitor) const {
  for (const Edge& input : inputs) visitor.object(input.node.object());
  for (const Output& output : outputs) visitor.object(output.hook.object());
  for (const Saved& tensor : saved) visitor.object(tensor.origin.node.object());
}

Tensor Backward::saved(int index) const {
  EMERY_CHECK(
      !node_.saved_released,
      "backward: the graph was already used by an earlier call, which freed the tensors that ",
      node_.name, " saved; pass retain_graph=True to the earlier call to go through it twice");
  const Node::Saved& kept = node_.saved[index];
  if (!kept.value) return {};
  EMERY_CHECK(kept.value->storage->version == kept.version, "backward: a tensor of shape ",
              kept.value.shape(), " that ", node_.name,
              " needs for its gradient has been modified by an inplace operation; "
              "use the out-of-place form, or clone() the tensor first");
  if (!grad_enabled() || (!kept.origin && kept.output_index < 0)) return kept.value;
  Tensor tracked = kept.value.alias();
  tracked->grad_fn = kept.origin ? kept.origin.node : Ref<Node>(&node_);
  tracked->output_index = kept.origin ? kept.origin.index : kept.output_index;
  return tracked;
}

const Dims& Backward::input_shape(int input) const {
  const Edge& edge = node_.inputs[input];
  return edge.node->outputs[edge.index].shape;
}

}  // namespace emery
