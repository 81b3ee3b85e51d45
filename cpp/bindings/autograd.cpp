#include "autograd/engine.h"
#include "autograd/history.h"
#include "bindings/module.h"
#include "bindings/op.h"
#include "bindings/parking.h"

namespace emery {
namespace {

using Self = const Tensor&;

py::object call_back(py::handle callable, const py::tuple& arguments) {
  PyObject* result =
      parking_at_exit([&] { return PyObject_CallObject(callable.ptr(), arguments.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

class PythonHook final : public Hook {
 public:
  explicit PythonHook(py::object callable) : callable(std::move(callable)) {}
  void visit_references(Visitor& visitor) const override { visitor.python_object(callable.ptr()); }

  Tensor operator()(const Tensor& grad) override {
    const py::object returned = call_back(callable, py::make_tuple(to_python(grad)));
    const Tensor result = as_tensor(returned.ptr());
    EMERY_CHECK_AS(Type, result, "backward: a hook must return a Tensor or None, but returned ",
                   Py_TYPE(returned.ptr())->tp_name);
    EMERY_CHECK(result.shape() == grad.shape() && result.dtype() == grad.dtype(),
                "backward: a hook changed a gradient from ", grad.dtype(), " of shape ",
                grad.shape(), " to ", result.dtype(), " of shape ", result.shape());
    return result;
  }

  const py::object callable;
};

// A node that holds Python objects gets a wrapper, so that the collector can reach them however
// many tensors share it.
void expose_to_collector(const Ref<Node>& node) { wrap(node.object(), node_type); }

py::object ensure_hook(Self tensor, py::handle make) {
  if (!hook_of(tensor)) {
    const Ref<Hook> hook = new PythonHook(make());
    hook_of(tensor) = hook;
    expose_to_collector(tensor->grad_fn);
  }
  return static_cast<PythonHook&>(*hook_of(tensor)).callable;
}

class PythonNode final : public Node {
 public:
  PythonNode(std::string_view label, py::object rule)
      : Node(nullptr), label_(label), rule_(std::move(rule)) {
    name = label_.c_str();
  }

  void visit_references(Visitor& visitor) const override {
    Node::visit_references(visitor);
    visitor.python_object(rule_.ptr());
  }

  void backward(Backward& pass) override {
    TensorVector kept, grads;
    for (size_t i = 0; i < saved.size(); ++i) kept.push_back(pass.saved(static_cast<int>(i)));
    for (size_t i = 0; i < outputs.size(); ++i) grads.push_back(pass.grad(static_cast<int>(i)));
    const py::object returned = call_back(rule_, py::make_tuple(to_python(kept), to_python(grads)));
    OptionalTensors results;
    EMERY_CHECK_AS(Type, load(returned.ptr(), results), name,
                   ": backward must return tensors or None");
    EMERY_CHECK(results.size() == inputs.size(), name, ": backward must return ", inputs.size(),
                " gradients, one for each input of forward, but returned ", results.size());
    for (size_t i = 0; i < results.size(); ++i)
      pass.set(static_cast<int>(i), std::move(results[i]));
  }

 private:
  const std::string label_;
  const py::object rule_;
};

void record_function(std::string_view name, py::handle rule, Tensors outputs,
                     const OptionalTensors& inputs, const OptionalTensors& saved,
                     bool twice_differentiable) {
  EMERY_CHECK(!inputs.empty(), name, ": needs at least one input");
  const Ref<Node> node = new PythonNode(name, py::reinterpret_borrow<py::object>(rule));
  node->twice_differentiable = twice_differentiable;
  expose_to_collector(node);
  connect(node, outputs, inputs, saved);
}

const Node& node_of(py::handle value) {
  EMERY_CHECK_AS(Type, Py_IS_TYPE(value.ptr(), node_type), "needs a Node");
  return *static_cast<Node*>(reinterpret_cast<Wrapper*>(value.ptr())->object);
}

void bind_node() {
  py::setattr(reinterpret_cast<PyObject*>(node_type), "name",
              make_op("name(self)", 0, implement(+[](py::handle self) {
                        return std::string_view(node_of(self).name);
                      })));
  define_property(node_type, "next_functions(self) -> tuple[tuple[Node | None, int], ...]",
                  implement(+[](py::handle self) -> py::object {
                    py::list edges;
                    for (const Edge& edge : node_of(self).inputs)
                      edges.append(py::make_tuple(wrap(edge.node.object(), node_type), edge.index));
                    return py::tuple(edges);
                  }));
}

const Bindings autograd_bindings([](py::module_&) {
  bind_node();
  def("is_grad_enabled()\n"
      "Whether ops on this thread record history for gradients.",
      kFunction, grad_enabled);
  def("swap_grad_mode(enabled)", kInternal,
      [](bool enabled) { return std::exchange(detail::grad_mode, enabled); });

  property(
      "requires_grad(self)\n"
      "Whether gradients are computed for this tensor.",
      requires_grad, set_requires_grad);
  property(
      "is_leaf(self)\n"
      "Whether no recorded op made this tensor.",
      [](Self self) { return !grad_fn(self); });
  property(
      "retains_grad(self)\n"
      "Whether `retain_grad` is in force.",
      [](Self self) { return self->retains_grad; });
  property(
      "grad_fn(self) -> Node | None\n"
      "The node of the recorded op that made this tensor, or None.",
      [](Self self) { return wrap(grad_fn(self).object(), node_type); });
  property(
      "grad(self) -> Tensor | None\n"
      "The sum of the gradients that `backward` has found, or None.",
      [](Self self) { return self->grad; },
      [](Self self, const std::optional<Tensor>& grad) {
        set_grad(self, grad.value_or(Tensor()));
      });
  property(
      "data(self)\n"
      "The same memory, out of autograd's sight. Assigning to it replaces the elements.",
      untracked_alias, set_data);
  property("_base(self) -> Tensor | None", [](Self self) { return self->base; });
  def("requires_grad_(self, requires_grad=True)\n"
      "Sets `requires_grad`, and returns the tensor.",
      kMethod, [](Self self, bool value) { return set_requires_grad(self, value), self; });
  def("retain_grad(self)\n"
      "Makes `backward` fill `grad` although this is not a leaf.",
      kMethod, retain_grad);
  def("detach(input)\n"
      "A tensor on the same memory, without history.",
      kBoth, [](Self input) { return input.alias(); });
  def("detach_(self)", kMethod, [](Self self) { return detach_in_place(self), self; });

  def("backward(self, gradient=None, retain_graph=None, create_graph=False, inputs=None)\n"
      "Adds this tensor's gradients to the `grad` of the leaves that it depends on, or of "
      "`inputs`. `gradient` weights its elements, and is needed if there are several.",
      kMethod,
      [](Self self, Self gradient, std::optional<bool> retain_graph, bool create_graph,
         py::handle inputs) {
        TensorVector targets;
        if (TensorImpl* single = as_tensor(inputs.ptr())) targets.push_back(single);
        EMERY_CHECK_AS(Type,
                       inputs.is_none() || !targets.empty() ||
                           load(py::list(inputs.cast<py::object>()).ptr(), targets),
                       "backward: inputs must be tensors");
        backward({self}, {gradient}, targets, {retain_graph.value_or(create_graph), create_graph});
      });
  def("run_backward(roots, seeds, targets, retain_graph, create_graph)", kInternal,
      [](Tensors roots, const OptionalTensors& seeds, Tensors targets, bool retain_graph,
         bool create_graph) { backward(roots, seeds, targets, {retain_graph, create_graph}); });
  def("gradients(roots, seeds, targets, retain_graph, create_graph) -> tuple[Tensor | None, ...]",
      kInternal,
      [](Tensors roots, const OptionalTensors& seeds, Tensors targets, bool retain_graph,
         bool create_graph) {
        return gradients(roots, seeds, targets, {retain_graph, create_graph});
      });
  def("ensure_hook(tensor, make)", kInternal, ensure_hook);
  def("after_backward(action)", kInternal, [](py::handle action) {
    after_backward(action.ptr(), [held = py::reinterpret_borrow<py::object>(action)] { held(); });
  });
  def("begin_write(tensor)", kInternal, [](Self tensor) { begin_write("mark_dirty", tensor); });
  def("record_function(name, rule, outputs, inputs, saved, twice_differentiable)", kInternal,
      record_function);
});

}  // namespace
}  // namespace emery
