// Module.__call__. In Python, its frame and repacked arguments would cost more than a small layer.

#include "bindings/module.h"
#include "bindings/op.h"
#include "bindings/parking.h"

namespace emery {
namespace {

PyObject *hooks_name, *forward_name;

// self.forward(...), or self._call_hooks(self, ...) if there are hooks. `args` starts with self.
PyObject* call_module(PyObject*, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  if (count == 0) return PyErr_Format(PyExc_TypeError, "Module.__call__ needs a module");
  const auto hooks = py::reinterpret_steal<py::object>(PyObject_GetAttr(args[0], hooks_name));
  if (!hooks) return nullptr;
  return parking_at_exit([&] {
    return hooks.is_none() ? PyObject_VectorcallMethod(forward_name, args, count, keywords)
                           : PyObject_Vectorcall(hooks.ptr(), args, count, keywords);
  });
}

py::object make_module_call() {
  static PyMethodDef definition{
      "__call__", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call_module)),
      METH_FASTCALL | METH_KEYWORDS,
      "__call__(self, /, *args, **kwargs)\n--\n\nRuns forward, and any hooks."};
  hooks_name = PyUnicode_InternFromString("_call_hooks");
  forward_name = PyUnicode_InternFromString("forward");
  const auto function = py::reinterpret_steal<py::object>(PyCFunction_New(&definition, nullptr));
  if (!function || !hooks_name || !forward_name) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(PyInstanceMethod_New(function.ptr()));
}

const Bindings module_call_bindings([](py::module_&) {
  def("make_module_call()", kInternal, make_module_call);
});

}  // namespace
}  // namespace emery
