#pragma once

// Conversions of arguments and results. `load` returns false for a value of the wrong type.

#include <optional>
#include <string_view>

#include "bindings/wrapper.h"
#include "core/generator.h"

namespace emery {

// Fetches the Python classes that conversions need.
void load_python_types();
py::handle python_type(const char* name);

bool load(PyObject* value, bool& result);
bool load(PyObject* value, int64_t& result);
bool load(PyObject* value, double& result);
bool load(PyObject* value, std::string_view& result);
bool load(PyObject* value, DType& result);
bool load(PyObject* value, Dims& result);
bool load(PyObject* value, PoolVector<int64_t>& result);
bool load(PyObject* value, Generator*& result);
bool load(PyObject* value, Tensor& result);
bool load(PyObject* value, Operand& result);
bool load(PyObject* value, TensorVector& result);

// A list in which None stands for an undefined tensor.
struct OptionalTensors : TensorVector {};
bool load(PyObject* value, OptionalTensors& result);

inline bool load(PyObject* value, py::handle& result) {
  result = value;
  return true;
}

template <class T>
bool load(PyObject* value, std::optional<T>& result) {
  return value == Py_None || load(value, result.emplace());
}

py::object to_python(bool value);
py::object to_python(int64_t value);
py::object to_python(double value);
py::object to_python(std::string_view value);
py::object to_python(DType dtype);
py::object to_python(const Dims& shape);
py::object to_python(const Tensor& tensor);
py::object to_python(const TensorVector& tensors);
py::object to_python(const std::pair<Tensor, Tensor>& pair);
inline py::object to_python(py::object value) { return value; }

// How the stubs and error messages spell each type.
template <class T>
inline constexpr const char* kAnnotation = "Any";
template <class T>
inline constexpr const char* kAnnotation<std::optional<T>> = kAnnotation<T>;
#define EMERY_ANNOTATION(text, ...) \
  template <>                       \
  inline constexpr const char* kAnnotation<__VA_ARGS__> = text;
EMERY_ANNOTATION("None", void)
EMERY_ANNOTATION("bool", bool)
EMERY_ANNOTATION("int", int64_t)
EMERY_ANNOTATION("float", double)
EMERY_ANNOTATION("str", std::string_view)
EMERY_ANNOTATION("str", std::string)
EMERY_ANNOTATION("dtype", DType)
EMERY_ANNOTATION("int | Sequence[int]", Dims)
EMERY_ANNOTATION("Sequence[int]", PoolVector<int64_t>)
EMERY_ANNOTATION("Generator", Generator*)
EMERY_ANNOTATION("Tensor", Tensor)
EMERY_ANNOTATION("Tensor | float", Operand)
EMERY_ANNOTATION("Sequence[Tensor]", Tensors)
EMERY_ANNOTATION("Sequence[Tensor | None]", OptionalTensors)
EMERY_ANNOTATION("tuple[Tensor, ...]", TensorVector)
EMERY_ANNOTATION("tuple[Tensor, Tensor]", std::pair<Tensor, Tensor>)

}  // namespace emery
