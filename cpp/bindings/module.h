#pragma once

#include <pybind11/pybind11.h>

#include "core/error.h"

namespace emery {

void raise_in_python(const Error& error);

// A static one of these adds a family's functions to the module as it is imported.
struct Bindings {
  explicit Bindings(void (*bind)(pybind11::module_&));
};

}  // namespace emery
