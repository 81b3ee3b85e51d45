#include "bindings/module.h"

#include <vector>

#include "bindings/op.h"
#include "bindings/parking.h"
#include "bindings/points.h"
#include "core/host.h"
#include "core/isa.h"
#include "core/parallel.h"

namespace emery {
namespace {

std::vector<void (*)(py::module_&)>& families() {
  static std::vector<void (*)(py::module_&)> list;
  return list;
}

Host python_host() {
  return {
      .unlock = []() -> void* { return PyEval_SaveThread(); },
      .lock =
          [](void* token) {
            parking_at_exit([=] { PyEval_RestoreThread(static_cast<PyThreadState*>(token)); });
          },
      .raise_pending_signals =
          [] {
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          },
      .retain = [](void* wrapper) { Py_INCREF(static_cast<PyObject*>(wrapper)); },
      .release =
          [](void* wrapper) {
            parking_at_exit([=] { Py_DECREF(static_cast<PyObject*>(wrapper)); });
          },
      .count_references = [](void* wrapper) -> long {
        return Py_REFCNT(static_cast<PyObject*>(wrapper));
      },
  };
}

void bind_runtime() {
  def("get_num_threads()\n"
      "The most threads that an op or a fit uses.",
      kFunction, [] { return int64_t{thread_count()}; });
  def("set_num_threads(count)\n"
      "Sets the most threads that an op or a fit uses.",
      kFunction, [](int64_t count) {
        set_thread_count(static_cast<int>(std::clamp<int64_t>(count, INT_MIN, INT_MAX)));
      });
  def("get_default_dtype()\n"
      "The dtype of new floating tensors, float32 at first.",
      kFunction, default_dtype);
  def("set_default_dtype(dtype)\n"
      "Sets the dtype of new floating tensors.",
      kFunction, set_default_dtype);
  def("promote_types(type1, type2)\n"
      "The dtype of arithmetic on tensors of these two dtypes.",
      kFunction, promote);
  def("active_isa()", kInternal, [] { return name_of(active_isa()); });
  def("best_supported_isa()", kInternal, [] { return name_of(best_supported_isa()); });
  def("allocated_bytes()", kInternal, [] { return static_cast<int64_t>(memory_use().allocated); });
  def("cached_bytes()", kInternal, [] { return static_cast<int64_t>(memory_use().cached); });
  def("empty_cache()", kInternal, empty_cache);
}

}  // namespace

Bindings::Bindings(void (*bind)(py::module_&)) { families().push_back(bind); }

void raise_in_python(const Error& error) {
  PyObject* const types[] = {PyExc_RuntimeError,
                             PyExc_ValueError,
                             PyExc_TypeError,
                             PyExc_IndexError,
                             python_type("OutOfMemoryError").ptr(),
                             PyExc_NotImplementedError};
  PyErr_SetString(types[static_cast<int>(error.kind)], error.what());
}

}  // namespace emery

PYBIND11_MODULE(_core, module) {
  using namespace emery;
  active_isa();  // A mistyped EMERY_ISA fails the import rather than the first op.
  host = python_host();
  load_python_types();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_in_python(error);
    }
  });
  create_wrapper_types(module);
  create_op_type(module);
  create_sparse_types(module);
  bind_runtime();
  for (const auto bind : families()) bind(module);
}
