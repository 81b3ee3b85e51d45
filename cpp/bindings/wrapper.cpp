#include "bindings/wrapper.h"

#include <structmember.h>

#include <unordered_map>
#include <vector>

namespace emery {

PyTypeObject *tensor_type, *node_type;

namespace {

Wrapper& wrapper_of(PyObject* self) { return *reinterpret_cast<Wrapper*>(self); }

// Reports the Python objects that a wrapper keeps alive through C++. It enters an unwrapped object
// only once it has met every reference to it, since otherwise someone else owns it too.
class CollectorWalk final : public Visitor {
 public:
  CollectorWalk(visitproc visit, void* argument) : visit_(visit), argument_(argument) {}

  int run(const Object& root) {
    root.visit_references(*this);
    while (!owned_.empty() && status_ == 0) {
      const Object* next = owned_.back();
      owned_.pop_back();
      next->visit_references(*this);
    }
    return status_;
  }

  void object(const Object* target) override {
    if (!target) return;
    if (target->wrapper()) return python_object(target->wrapper());
    const long references = target->reference_count();
    if (references == 1 || ++met_[target] == references) owned_.push_back(target);
  }

  void python_object(void* target) override {
    if (target && status_ == 0) status_ = visit_(static_cast<PyObject*>(target), argument_);
  }

 private:
  visitproc visit_;
  void* argument_;
  int status_ = 0;
  std::vector<const Object*> owned_;
  std::unordered_map<const Object*, long> met_;
};

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(wrapper_of(self).dict);
  const Object* object = wrapper_of(self).object;
  return object ? CollectorWalk(visit, arg).run(*object) : 0;
}

// A gradient made with create_graph refers to its own tensor. Every other cycle passes through a
// Python container, which the collector clears itself.
int clear(PyObject* self) {
  Py_CLEAR(wrapper_of(self).dict);
  if (TensorImpl* tensor = as_tensor(self)) tensor->grad = {};
  return 0;
}

void dispose(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Wrapper& wrapper = wrapper_of(self);
  if (wrapper.weak_references) PyObject_ClearWeakRefs(self);
  if (wrapper.object) wrapper.object->destroy();
  Py_CLEAR(wrapper.dict);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

PyTypeObject* create_type(const char* name, const char* doc, unsigned flags) {
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(Wrapper, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Wrapper, weak_references), READONLY},
      {}};
  static PyGetSetDef accessors[] = {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
                                    {}};
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(dispose)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         {Py_tp_clear, reinterpret_cast<void*>(clear)},
                         {Py_tp_members, members},
                         {Py_tp_getset, accessors},
                         {Py_tp_doc, const_cast<char*>(doc)},
                         {}};
  flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC;
  PyType_Spec spec{name, sizeof(Wrapper), 0, flags, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (!type) throw py::error_already_set();
  return reinterpret_cast<PyTypeObject*>(type);
}

}  // namespace

void create_wrapper_types(py::module_& module) {
  tensor_type =
      create_type("emery.Tensor", "An array of numbers that can record how it was computed.",
                  Py_TPFLAGS_BASETYPE);
  node_type = create_type("emery._core.Node", "One step in the history of a tensor.",
                          Py_TPFLAGS_DISALLOW_INSTANTIATION);
  module.attr("Tensor") = py::handle(reinterpret_cast<PyObject*>(tensor_type));
  module.attr("Node") = py::handle(reinterpret_cast<PyObject*>(node_type));
}

py::object wrap(Object* object, PyTypeObject* type) {
  if (!object) return py::none();
  if (object->wrapper())
    return py::reinterpret_borrow<py::object>(static_cast<PyObject*>(object->wrapper()));
  auto self = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
  if (!self) throw py::error_already_set();
  // Allocating may have run a collection, whose finalisers could have wrapped the object.
  if (object->wrapper()) return wrap(object, type);
  wrapper_of(self.ptr()).object = object;
  object->hand_over_to(self.ptr());
  return self;
}

}  // namespace emery
