#pragma once

// Python's strings, read where they lie.

#include <pybind11/pybind11.h>

#include "core/error.h"
#include "learn/terms/terms.h"

namespace emery {

inline terms::Document view_of(const char* who, pybind11::handle text,
                               const terms::Alphabet* alphabet = nullptr) {
  PyObject* const object = text.ptr();
  EMERY_CHECK_AS(Type, PyUnicode_Check(object), who, ": needs a string, but got ",
                 std::string_view(Py_TYPE(object)->tp_name));
  const int64_t size = PyUnicode_GetLength(object);  // Also readies a string of the old kind.
  return {PyUnicode_DATA(object), size, static_cast<int>(PyUnicode_KIND(object)), alphabet};
}

}  // namespace emery
