#pragma once

// The Python objects that own tensors and graph nodes. They are plain CPython types rather than
// pybind11 classes, so that each C++ object has one identity and the collector can see through it.

#include <pybind11/pybind11.h>

#include "autograd/node.h"

namespace emery {

namespace py = pybind11;

struct Wrapper {
  PyObject_HEAD;
  Object* object;
  PyObject *dict, *weak_references;
};

extern PyTypeObject *tensor_type, *node_type;

void create_wrapper_types(py::module_& module);

// Null unless `value` is a Tensor.
inline TensorImpl* as_tensor(PyObject* value) {
  if (!PyObject_TypeCheck(value, tensor_type)) return nullptr;
  return static_cast<TensorImpl*>(reinterpret_cast<Wrapper*>(value)->object);
}

// The object's wrapper, made as an instance of `type` if it has none yet. Null gives None.
py::object wrap(Object* object, PyTypeObject* type);

}  // namespace emery
