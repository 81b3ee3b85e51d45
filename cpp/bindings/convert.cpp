#include "bindings/convert.h"

#include "bindings/arrays.h"
#include "core/generator_forks.h"

namespace emery {
namespace {

// Leaked on purpose: they must outlive every tensor.
py::handle types_module, size_type, dtypes[kDTypeCount];

py::object steal(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// Turns a pending TypeError into a plain refusal, so that the caller can name the argument.
bool refuse() {
  if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw py::error_already_set();
  PyErr_Clear();
  return false;
}

template <class Item, class List>
bool load_each(PyObject* value, List& result, bool allows_none = false) {
  const bool is_plain = PyTuple_Check(value) || PyList_Check(value);
  if (!is_plain && (!PySequence_Check(value) || PyUnicode_Check(value))) return false;
  const py::object items =
      is_plain ? py::reinterpret_borrow<py::object>(value) : steal(PySequence_Tuple(value));
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    const auto element =
        py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(items.ptr(), i));
    Item item{};
    if (!(allows_none && element.is_none()) && !load(element.ptr(), item)) return false;
    result.push_back(std::move(item));
  }
  return true;
}

}  // namespace

void load_python_types() {
  types_module = py::module_::import("emery._types").release();
  size_type = python_type("Size");
  for (int i = 0; i < kDTypeCount; ++i) {
    dtypes[i] =
        py::getattr(python_type("dtype"), describe(static_cast<DType>(i)).c_str()).release();
  }
}

py::handle python_type(const char* name) { return types_module.attr(name); }

bool load(PyObject* value, bool& result) {
  if (!PyLong_Check(value) && !is_numpy_scalar(value)) return false;
  result = value == Py_True || (value != Py_False && PyObject_IsTrue(value) > 0);
  return true;
}

bool load(PyObject* value, int64_t& result) {
  if (!PyIndex_Check(value)) return false;
  result = PyLong_AsLongLong(value);
  return result != -1 || !PyErr_Occurred() || refuse();
}

bool load(PyObject* value, double& result) {
  result = PyFloat_AsDouble(value);
  return result != -1 || !PyErr_Occurred() || refuse();
}

bool load(PyObject* value, std::string_view& result) {
  if (!PyUnicode_Check(value)) return false;
  result = py::handle(value).cast<std::string_view>();
  return true;
}

bool load(PyObject* value, DType& result) {
  const auto is = [&](PyTypeObject& type) { return value == reinterpret_cast<PyObject*>(&type); };
  const int index = static_cast<int>(
      std::find_if(dtypes, dtypes + kDTypeCount, [&](py::handle h) { return h.ptr() == value; }) -
      dtypes);
  result = is(PyFloat_Type)  ? DType::Float64
           : is(PyLong_Type) ? DType::Int64
           : is(PyBool_Type) ? DType::Bool
                             : static_cast<DType>(index);
  return static_cast<int>(result) < kDTypeCount;
}

bool load(PyObject* value, Dims& result) {
  int64_t single;
  if (!load(value, single)) return load_each<int64_t>(value, result);
  result.push_back(single);
  return true;
}

bool load(PyObject* value, PoolVector<int64_t>& result) {
  return load_each<int64_t>(value, result);
}

bool load(PyObject* value, Generator*& result) {
  if (!py::isinstance<Generator>(value)) return false;
  result = &in_this_thread(py::handle(value).cast<Generator&>());
  return true;
}

bool load(PyObject* value, Tensor& result) {
  result = as_tensor(value);
  return static_cast<bool>(result);
}

bool load(PyObject* value, Operand& result) {
  if (TensorImpl* tensor = as_tensor(value)) {
    result = Tensor(tensor);
  } else if (PyFloat_Check(value)) {
    result = PyFloat_AS_DOUBLE(value);
  } else if (PyBool_Check(value)) {
    result = value == Py_True;
  } else if (int64_t whole; PyLong_Check(value) && load(value, whole)) {
    result = whole;
  } else if (is_numpy_scalar(value)) {
    const py::object plain = py::handle(value).attr("item")();
    return !is_numpy_scalar(plain.ptr()) && load(plain.ptr(), result);
  } else if (is_array(value)) {
    result = tensor_from_array(value, Sharing::kIfPossible);
  } else {
    return false;
  }
  return true;
}

bool load(PyObject* value, TensorVector& result) {
  return !as_tensor(value) && load_each<Tensor>(value, result);
}

bool load(PyObject* value, OptionalTensors& result) {
  return !as_tensor(value) && load_each<Tensor>(value, result, true);
}

py::object to_python(bool value) { return py::bool_(value); }
py::object to_python(int64_t value) { return py::int_(value); }
py::object to_python(double value) { return py::float_(value); }
py::object to_python(std::string_view value) { return py::str(value); }

py::object to_python(DType dtype) {
  return py::reinterpret_borrow<py::object>(dtypes[static_cast<int>(dtype)]);
}

py::object to_python(const Dims& shape) {
  auto* type = reinterpret_cast<PyTypeObject*>(size_type.ptr());
  py::object size = steal(type->tp_alloc(type, shape.size()));
  for (int d = 0; d < shape.size(); ++d)
    PyTuple_SET_ITEM(size.ptr(), d, py::int_(shape[d]).release().ptr());
  return size;
}

py::object to_python(const Tensor& tensor) {
  if (tensor) tensor->is_number = false;
  return wrap(tensor.object(), tensor_type);
}

py::object to_python(const TensorVector& tensors) {
  py::tuple tuple(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, to_python(tensors[i]).release().ptr());
  return tuple;
}

py::object to_python(const std::pair<Tensor, Tensor>& pair) {
  return py::make_tuple(to_python(pair.first), to_python(pair.second));
}

}  // namespace emery
