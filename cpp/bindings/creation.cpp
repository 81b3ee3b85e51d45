#include "ops/creation.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

using Type = std::optional<DType>;
using Self = const Tensor&;

template <int Value>
void def_constant(const std::string& name) {
  def(name + "(*size, dtype=None)\nA tensor of " + name + ".", kFunction | kFactory,
      [](const Dims& size, Type dtype) {
        return full(size, Value, dtype.value_or(default_dtype()));
      });
  def(name + "_like(input, *, dtype=None)\nA tensor of " + name +
          " with the input's shape and dtype.",
      kFunction | kFactory, [](Self input, Type dtype) { return full_like(input, Value, dtype); });
  def("new_" + name + "(self, *size, dtype=None)\nA tensor of " + name + " with this one's dtype.",
      kMethod | kFactory, [](Self self, const Dims& size, Type dtype) {
        return full(size, Value, dtype.value_or(self.dtype()));
      });
}

Operand as_number(const char* op, const Operand& value) {
  if (value->is_number) return value;
  EMERY_CHECK_AS(Type, value.numel() == 1, op, ": needs a number, but got a tensor of shape ",
                 value.shape());
  return is_floating(value.dtype()) ? Operand(item<double>(value)) : Operand(item<int64_t>(value));
}

const Bindings creation_bindings([](py::module_&) {
  def_constant<0>("zeros");
  def_constant<1>("ones");

  def("empty(*size, dtype=None)\n"
      "A tensor whose elements are not set.",
      kFunction | kFactory,
      [](const Dims& size, Type dtype) { return empty(size, dtype.value_or(default_dtype())); });
  def("empty_like(input, *, dtype=None)\n"
      "`empty` with the input's shape and dtype.",
      kFunction | kFactory, empty_like);
  def("new_empty(self, *size, dtype=None)\n"
      "`empty` with this tensor's dtype.",
      kMethod | kFactory, [](Self self, const Dims& size, Type dtype) {
        return empty(size, dtype.value_or(self.dtype()));
      });

  def("full(size, fill_value, *, dtype=None)\n"
      "A tensor whose every element is `fill_value`.",
      kFunction | kFactory, [](const Dims& size, const Operand& value, Type dtype) {
        const Operand number = as_number("full", value);
        return full(size, number, dtype.value_or(result_type({number})));
      });
  def("full_like(input, fill_value, *, dtype=None)\n"
      "`full` with the input's shape and dtype.",
      kFunction | kFactory, [](Self input, const Operand& value, Type dtype) {
        return full_like(input, as_number("full_like", value), dtype);
      });
  def("new_full(self, size, fill_value, *, dtype=None)\n"
      "`full` with this tensor's dtype.",
      kMethod | kFactory, [](Self self, const Dims& size, const Operand& value, Type dtype) {
        return full(size, as_number("new_full", value), dtype.value_or(self.dtype()));
      });

  def("linspace(start, end, steps, *, dtype=None)\n"
      "`steps` evenly spaced values from `start` to `end`, both included.",
      kFunction | kFactory, linspace);
  def("arange(start=None, end=None, step=1, *, dtype=None)\n"
      "The values from `start`, `step` apart, that come before `end`. A single argument is the "
      "end.",
      kFunction | kFactory,
      [](const Operand& start, const Operand& end, const Operand& step, Type dtype) {
        EMERY_CHECK_AS(Type, start || end, "arange: the argument 'end' is missing");
        return start && end ? arange(start, end, step, dtype)
                            : arange(0, start ? start : end, step, dtype);
      });
});

}  // namespace
}  // namespace emery
