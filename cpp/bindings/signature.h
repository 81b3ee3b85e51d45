#pragma once

#include "bindings/op.h"

namespace emery {

// A parsed Python signature. What follows a newline in its text describes the op, and an in-place
// form without a description refers to its plain form.
struct Signature {
  Signature(std::string_view text, const std::vector<const char*>& annotations, const char* result);

  // Adds keyword-only parameters, given as "name=default".
  void add(std::string_view parameter, const char* annotation);

  // Fills `arguments` from a vectorcall. `packed` keeps a tuple of variadic values alive, and `out`
  // receives that keyword if the op has no such parameter.
  void match(PyObject* const* args, Py_ssize_t count, PyObject* keywords, Arguments& arguments,
             py::object& packed, PyObject*& out) const;

  // "(input, dim=None)", or with annotations and the result's.
  std::string text(bool annotated) const;

  std::string name, result, description;
  std::vector<Parameter> parameters;
  int positional = 0;  // How many may be passed by position, besides the variadic one.
  bool is_variadic = false;
};

}  // namespace emery
