#pragma once

// Tensors to and from NumPy arrays and nested Python lists.

#include <optional>

#include "bindings/wrapper.h"

namespace emery {

bool is_array(PyObject* value);
bool is_numpy_scalar(PyObject* value);

enum class Sharing { kRequired, kIfPossible };
Tensor tensor_from_array(py::handle array, Sharing sharing);

// A new tensor from a number, an array, a tensor or nested sequences of those.
Tensor tensor_from_data(py::handle data, std::optional<DType> dtype);

}  // namespace emery
