#pragma once

// Makes C++ functions callable with PyTorch's conventions. One registration serves as function and
// method, takes `axis` for `dim` and `view(2, 3)` for `view((2, 3))`, names the argument at fault,
// and carries the annotations from which the stubs are made.

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "bindings/convert.h"

namespace emery {

enum Placement : unsigned {
  kInternal = 1,              // In emery._core, for the package's own Python.
  kFunction = 2 | kInternal,  // Also exported as emery.name.
  kMethod = 4,                // On Tensor, with the first parameter as self.
  kBoth = kFunction | kMethod,
  kFactory = 8,    // Also takes device, requires_grad and the like.
  kOperator = 16,  // Answers NotImplemented to an operand of the wrong type.
};

struct Parameter {
  std::string name, default_text;
  py::object key, default_value;
  const char* annotation;
};

// One call's arguments, in the order of the parameters.
class Arguments {
 public:
  static constexpr int kMost = 20;

  template <class T>
  T get(int index) const {
    T value{};
    if (!is_omitted(index) && !load(values[index], value)) reject(index);
    return value;
  }

  const char* op;
  const Parameter* parameters;
  PyObject* values[kMost];

 private:
  // None, where that is the default, leaves the value empty.
  bool is_omitted(int index) const {
    return values[index] == Py_None && parameters[index].default_value.ptr() == Py_None;
  }
  [[noreturn]] void reject(int index) const;
};

template <>
inline py::handle Arguments::get(int index) const {
  return values[index];
}

struct Implementation {
  std::function<py::object(const Arguments&)> call;
  std::vector<const char*> annotations;
  const char* result;
};

// `signature` is Python's, such as "sum(input, dim=None, *, dtype=None)". It may end in
// " -> annotation" where the C++ result type does not say enough.
py::object make_op(std::string_view signature, unsigned placement, Implementation implementation);

// Makes the op and places it.
void define(std::string_view signature, unsigned placement, Implementation implementation);

void create_op_type(py::module_& module);

namespace detail {

template <class T>
using Loaded =
    std::conditional_t<std::is_same_v<std::decay_t<T>, Tensors>, TensorVector, std::decay_t<T>>;

// Braces make the arguments load from left to right.
template <class... Args, size_t... Index>
std::tuple<Loaded<Args>...> load_all([[maybe_unused]] const Arguments& arguments,
                                     std::index_sequence<Index...>) {
  return {arguments.get<Loaded<Args>>(Index)...};
}

}  // namespace detail

// Functions with the same C++ signature share one instance of this, which keeps the build short.
template <class Result, class... Args>
Implementation implement(Result (*function)(Args...)) {
  const auto call = [function](const Arguments& arguments) -> py::object {
    auto loaded = detail::load_all<Args...>(arguments, std::index_sequence_for<Args...>{});
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, loaded);
      return py::none();
    } else {
      return to_python(std::apply(function, loaded));
    }
  };
  return {call, {kAnnotation<std::decay_t<Args>>...}, kAnnotation<std::decay_t<Result>>};
}

// `function` is a function or a lambda without captures.
template <class Function>
void def(std::string_view signature, unsigned placement, Function function) {
  define(signature, placement, implement(+function));
}

void define_property(PyTypeObject* type, const char* signature, Implementation getter,
                     std::optional<Implementation> setter = {});

// `signature` is the getter's, such as "shape(self) -> Size".
template <class... Accessors>
void property(const char* signature, Accessors... accessors) {
  define_property(tensor_type, signature, implement(+accessors)...);
}

}  // namespace emery
