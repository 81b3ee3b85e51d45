#include "ops/elementwise.h"

#include <algorithm>

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/creation.h"

namespace emery {
namespace {

using Chooser = std::function<ElementCall(const Arguments&)>;

Tensor run_out_of_place(const char* op, const ElementCall& call) {
  const bool has_tensor = std::any_of(call.operands.begin(), call.operands.end(),
                                      [](const Operand& x) { return x && !x->is_number; });
  EMERY_CHECK_AS(Type, has_tensor, op, ": needs a Tensor, but got only numbers");
  return call.run();
}

std::string_view without_description(std::string_view signature) {
  return signature.substr(0, signature.find('\n'));
}

// Defines `op` and `op_`, which writes into its first argument.
void define_both_forms(std::string_view signature, bool is_public,
                       const std::vector<const char*>& annotations, const Chooser& choose) {
  define(signature, is_public ? kBoth : kInternal,
         {[choose](const Arguments& arguments) {
            return to_python(run_out_of_place(arguments.op, choose(arguments)));
          },
          annotations, "Tensor"});
  std::string in_place(without_description(signature));
  in_place.insert(signature.find('('), "_");
  define(in_place, is_public ? kMethod | kInternal : kInternal,
         {[choose](const Arguments& arguments) {
            return to_python(choose(arguments).run(arguments.get<Tensor>(0)));
          },
          annotations, "Tensor"});
}

template <class... Args>
void def_chosen(std::string_view signature, ElementCall (*choose)(Args...)) {
  define_both_forms(
      signature, true, {kAnnotation<std::decay_t<Args>>...}, [choose](const Arguments& arguments) {
        return std::apply(choose,
                          detail::load_all<Args...>(arguments, std::index_sequence_for<Args...>{}));
      });
}

void def_element_op(const ElementOp& op) {
  const std::string_view signature = without_description(op.signature);
  const int arity =
      static_cast<int>(std::ranges::count(signature, ',') - std::ranges::count(signature, '*') + 1);
  const std::vector<const char*> annotations(
      arity, arity == 1 ? kAnnotation<Tensor> : kAnnotation<Operand>);
  define_both_forms(op.signature, op.traits & ElementOp::kPublic, annotations,
                    [&op, arity](const Arguments& arguments) {
                      ElementCall call{op};
                      for (int i = 0; i < arity; ++i) call.operands[i] = arguments.get<Operand>(i);
                      return call;
                    });
}

enum class Form { kPlain, kReflected, kInPlace };

template <class Apply>
void def_operator(const std::string& name, Form form, Apply apply) {
  const char* prefix = form == Form::kReflected ? "__r" : form == Form::kInPlace ? "__i" : "__";
  const auto call = [form, apply](const Arguments& arguments) {
    const Tensor self = arguments.get<Tensor>(0), other = arguments.get<Operand>(1);
    return to_python(form == Form::kReflected
                         ? apply(other, self, {})
                         : apply(self, other, form == Form::kInPlace ? self : Tensor()));
  };
  define(prefix + name + "__(self, other)", kMethod | kOperator,
         {call, {"Tensor", kAnnotation<Operand>}, "Tensor"});
}

auto applying(const ElementOp& op) {
  return [&op](const Tensor& a, const Tensor& b, const Tensor& target) {
    return op.apply({a, b}, target);
  };
}

void def_operators() {
  using Entry = std::pair<const char*, const ElementOp&>;
  for (const Form form : {Form::kPlain, Form::kReflected, Form::kInPlace}) {
    for (const auto& [name, op] : {Entry{"add", op::add},
                                   {"sub", op::sub},
                                   {"mul", op::mul},
                                   {"truediv", op::div},
                                   {"floordiv", op::floor_divide},
                                   {"mod", op::remainder},
                                   {"and", op::bitwise_and},
                                   {"or", op::bitwise_or},
                                   {"xor", op::bitwise_xor},
                                   {"lshift", op::bitwise_left_shift},
                                   {"rshift", op::bitwise_right_shift}}) {
      def_operator(name, form, applying(op));
    }
    def_operator("pow", form, [](const Tensor& a, const Tensor& b, const Tensor& target) {
      return choose::pow(a, b).run(target);
    });
  }
  for (const auto& [name, op] : {Entry{"eq", op::eq},
                                 {"ne", op::ne},
                                 {"lt", op::lt},
                                 {"le", op::le},
                                 {"gt", op::gt},
                                 {"ge", op::ge}}) {
    def_operator(name, Form::kPlain, applying(op));
  }
  def("__pos__(self)", kMethod, [](const Tensor& self) { return self; });
  def("__neg__(self)", kMethod, [](const Tensor& self) { return op::neg(self); });
  def("__abs__(self)", kMethod, [](const Tensor& self) { return op::abs(self); });
  def("__invert__(self)", kMethod, [](const Tensor& self) {
    EMERY_CHECK_AS(Type, !is_floating(self.dtype()), "~ needs a bool or integer tensor, but got ",
                   self.dtype());
    return op::bitwise_not(self);
  });
}

const Bindings elementwise_bindings([](py::module_&) {
  for (const ElementOp* op : ElementOp::all()) {
    if (op->traits & (ElementOp::kPublic | ElementOp::kFunctional)) def_element_op(*op);
  }
  def_chosen(
      "add(input, other, *, alpha=1)\n"
      "input + alpha * other.",
      choose::add);
  def_chosen(
      "sub(input, other, *, alpha=1)\n"
      "input - alpha * other.",
      choose::sub);
  def_chosen(
      "div(input, other, *, rounding_mode=None)\n"
      "input / other, rounded if `rounding_mode` is 'floor' or 'trunc'.",
      choose::div);
  def_chosen(
      "pow(input, exponent)\n"
      "Raises each element to the power `exponent`.",
      choose::pow);
  def_chosen(
      "clamp(input, min=None, max=None)\n"
      "Limits the elements to the range from `min` to `max`; either may be left out.",
      choose::clamp);
  def_chosen(
      "clip(input, min=None, max=None)\n"
      "Another name for `clamp`.",
      choose::clamp);
  // PyTorch's result is always contiguous, so programs view() it.
  def("masked_fill(input, mask, value)\n"
      "A copy that holds `value` wherever `mask` is true.",
      kBoth, [](const Tensor& input, const Tensor& mask, const Operand& value) {
        return contiguous(choose::masked_fill(input, mask, value).run());
      });
  def("masked_fill_(input, mask, value)", kMethod | kInternal,
      [](const Tensor& input, const Tensor& mask, const Operand& value) {
        return choose::masked_fill(input, mask, value).run(input);
      });
  def("where(condition, input, other)", kInternal,
      [](const Tensor& condition, const Operand& input, const Operand& other) {
        return choose::where(condition, input, other).run();
      });
  def("equal(input, other)\n"
      "Whether the shapes and all the elements are equal.",
      kBoth, equal);
  def_operators();
});

}  // namespace
}  // namespace emery
