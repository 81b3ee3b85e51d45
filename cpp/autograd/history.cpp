#include "autograd/history.h"

#include <algorithm>

#include "autograd/relayout.h"
#include "autograd/support.h"

namespace emery {
namespace {

int position_in(Tensors list, const Tensor& tensor) {
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i].is(tensor)) return static_cast<int>(i);
  }
  return -1;
}

void point_retainer_at_origin(const Tensor& tensor) {
  if (tensor->retained_by) *tensor->retained_by = nullptr;
  tensor->retained_by = nullptr;
  if (!tensor->retains_grad || !tensor->grad_fn) return;
  tensor->retained_by = &tensor->grad_fn->outputs[tensor->output_index].retainer;
  *tensor->retained_by = tensor.get();
}

void set_origin(const Tensor& tensor, Ref<Node> node, int index) {
  tensor->grad_fn = std::move(node);
  tensor->output_index = index;
  if (tensor->retains_grad) point_retainer_at_origin(tensor);
}

// Assigning to a base's `.data` leaves its old views on their own.
bool is_tied_to_base(const Tensor& tensor) {
  return tensor->base && !tensor->cut_from_base && tensor->base->storage.is(tensor->storage);
}

support::ViewGeometry geometry_of(const Tensor& view) {
  const Tensor& base = view->base;
  return {base.shape(), base.strides(), view.shape(), view.strides(),
          (view.data() - base.data()) / view.item_size()};
}

template <class Rule>
void derive_from(const char* name, const Tensor& tensor, PoolVector<Edge> inputs, Rule rule) {
  Ref<Node> node = new RuleNode<Rule>(name, std::move(rule));
  node->inputs = std::move(inputs);
  node->outputs.push_back({tensor.shape(), tensor.dtype()});
  node->stamp();
  set_origin(tensor, std::move(node), 0);
}

void refresh_view(const Tensor& view) {
  if (!view->base || view->history_stamp == view->base->history_stamp) return;
  view->history_stamp = view->base->history_stamp;
  if (!is_tied_to_base(view) || !requires_grad(view->base)) return;
  derive_from("view", view, {gradient_edge(view->base)}, [at = geometry_of(view)](Backward& pass) {
    pass.set(0, support::spread_over_base(pass.grad(), at));
  });
}

void record_write(const Tensor& target, Edge value) {
  if (!is_tied_to_base(target)) {
    target->base = {};
    ++target->history_stamp;
    return set_origin(target, std::move(value.node), value.index);
  }
  const Tensor& base = target->base;
  derive_from("write to a view", base, {gradient_edge(base), std::move(value)},
              [at = geometry_of(target)](Backward& pass) {
                auto [outside, inside] = support::split_at_view(pass.grad(), at);
                pass.set(0, std::move(outside));
                pass.set(1, std::move(inside));
              });
  ++base->history_stamp;
}

}  // namespace

Accumulator::Accumulator(Tensor tensor) : Node("leaf"), leaf(std::move(tensor)) {
  outputs.push_back({leaf.shape(), leaf.dtype()});
  stamp();
  leaf->accumulator = this;
}

void Accumulator::visit_references(Visitor& visitor) const { visitor.object(leaf.object()); }

void Accumulator::withdraw_weak_pointers() {
  if (leaf->accumulator == this) leaf->accumulator = nullptr;
}

bool tracks_any(Tensors inputs) {
  return grad_enabled() && std::any_of(inputs.begin(), inputs.end(), requires_grad);
}

Ref<Node> grad_fn(const Tensor& tensor) {
  refresh_view(tensor);
  return tensor->grad_fn;
}

Edge gradient_edge(const Tensor& tensor) {
  if (!tensor) return {};
  refresh_view(tensor);
  if (tensor->grad_fn) return {tensor->grad_fn, tensor->output_index};
  if (!tensor->leaf_requires_grad) return {};
  return {tensor->accumulator ? tensor->accumulator : new Accumulator(tensor)};
}

void connect(Ref<Node> node, Tensors outputs, Tensors inputs, Tensors saved) {
  node->inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) node->inputs.push_back(gradient_edge(input));

  node->saved.resize(saved.size());
  for (size_t i = 0; i < saved.size(); ++i) {
    if (!saved[i]) continue;
    Node::Saved& kept = node->saved[i];
    kept.value = saved[i].alias();
    kept.version = saved[i]->storage->version;
    kept.output_index = is_floating(saved[i].dtype()) ? position_in(outputs, saved[i]) : -1;
    if (kept.output_index < 0) kept.origin = gradient_edge(saved[i]);
  }

  node->outputs.reserve(outputs.size());
  for (const Tensor& output : outputs) node->outputs.push_back({output.shape(), output.dtype()});
  node->stamp();

  for (int i = 0; i < static_cast<int>(outputs.size()); ++i) {
    if (!is_floating(outputs[i].dtype())) continue;
    if (position_in(inputs, outputs[i]) >= 0) {
      record_write(outputs[i], {node, i});
    } else {
      // A view of the op's own temporary must not take its history from that temporary later.
      if (outputs[i]->base && !requires_grad(outputs[i]->base)) outputs[i]->base = {};
      set_origin(outputs[i], node, i);
    }
  }
}

void begin_write(const char* op, const Tensor& target) {
  EMERY_CHECK(!target->storage->read_only, op,
              ": the tensor's memory is read-only; clone() it to get a copy that can be changed");
  EMERY_CHECK(target.is_contiguous() || !may_overlap_itself(target.shape(), target.strides()), op,
              ": several elements of the tensor share one place in memory, as after expand(); "
              "clone() it before writing");
  const Tensor& base = target->base;
  if (tracks(target, base)) {
    EMERY_CHECK(!(base ? base : target)->leaf_requires_grad, op, ": ", base ? "a view of " : "",
                "a leaf tensor that requires grad cannot be changed by an in-place operation; "
                "do it under no_grad(), or on a clone()");
    EMERY_CHECK(!target->cut_from_base, op,
                ": this view was taken under no_grad() and cannot be changed in place outside it");
  }
  ++target->storage->version;
}

void mark_view(const Tensor& view, const Tensor& parent) {
  view->base = parent->base ? parent->base : parent;
  view->history_stamp = view->base->history_stamp;
  view->cut_from_base = parent->cut_from_base || (requires_grad(parent) && !grad_enabled());
}

void set_requires_grad(const Tensor& tensor, bool value) {
  if (grad_fn(tensor)) {
    EMERY_CHECK(value, "requires_grad: it can be switched off only on a leaf tensor; use detach()");
    return;
  }
  EMERY_CHECK(!value || is_floating(tensor.dtype()),
              "requires_grad: only floating-point tensors can require gradients, but this is ",
              tensor.dtype());
  if (value == tensor->leaf_requires_grad) return;
  tensor->leaf_requires_grad = value;
  tensor->base = {};
  tensor->cut_from_base = false;
  ++tensor->history_stamp;
}

void retain_grad(const Tensor& tensor) {
  EMERY_CHECK(requires_grad(tensor), "retain_grad: the tensor does not require grad");
  tensor->retains_grad = static_cast<bool>(grad_fn(tensor));
  point_retainer_at_origin(tensor);
}

Ref<Hook>& hook_of(const Tensor& tensor) {
  EMERY_CHECK(requires_grad(tensor), "register_hook: the tensor does not require grad");
  return grad_fn(tensor) ? tensor->grad_fn->outputs[tensor->output_index].hook : tensor->leaf_hook;
}

Tensor untracked_alias(const Tensor& tensor) {
  Tensor alias = tensor.alias();
  Storage& storage = *tensor->storage;
  alias->storage = new Storage(storage.data, storage.bytes,
                               storage.owner ? storage.owner : &storage, storage.read_only);
  return alias;
}

void set_data(const Tensor& tensor, const Tensor& data) {
  // `p.data -= step` writes in place and assigns the result back; that must change nothing.
  if (tensor.data() == data.data() && tensor.dtype() == data.dtype() &&
      tensor.shape() == data.shape() && tensor.strides() == data.strides()) {
    return;
  }
  begin_relayout(tensor);
  EMERY_CHECK(!requires_grad(tensor) || is_floating(data.dtype()),
              "data: a tensor that requires grad needs floating-point data, but got ",
              data.dtype());
  refresh_view(tensor);
  if (tensor.shape() != data.shape() || tensor.dtype() != data.dtype())
    tensor->accumulator = nullptr;
  tensor->share_elements_of(*untracked_alias(data));
  tensor->base = {};
  tensor->cut_from_base = false;
}

void set_grad(const Tensor& tensor, const Tensor& grad) {
  if (grad) {
    EMERY_CHECK(!grad.is(tensor), "grad: a tensor cannot be its own gradient");
    EMERY_CHECK(grad.shape() == tensor.shape() && grad.dtype() == tensor.dtype(),
                "grad: the tensor is ", tensor.dtype(), " of shape ", tensor.shape(),
                ", but the gradient is ", grad.dtype(), " of shape ", grad.shape());
  }
  tensor->grad = grad;
}

void detach_in_place(const Tensor& tensor) {
  tensor->retains_grad = tensor->leaf_requires_grad = tensor->cut_from_base = false;
  point_retainer_at_origin(tensor);
  tensor->grad_fn = {};
  tensor->base = {};
}

void accumulate_grad(const Tensor& tensor, Tensor grad) {
  EMERY_CHECK(grad.shape() == tensor.shape(), "backward: a tensor changed its shape from ",
              grad.shape(), " to ", tensor.shape(), " after it was used");
  const Indivisible update;  // Another thread may have a gradient for the same tensor.
  const Tensor total = tensor->grad;
  if (!total) {
    tensor->grad = support::make_private(std::move(grad), tensor);
  } else if (grad_enabled()) {
    tensor->grad = support::add(total, grad);
  } else {
    support::add_in_place(total, grad);
  }
}

}  // namespace emery
