#include "bindings/signature.h"

#include <pybind11/eval.h>

#include <algorithm>

namespace emery {
namespace {

// Few distinct defaults exist, and evaluating each afresh would slow the import.
py::object evaluate(const std::string& literal) {
  static const py::handle known = py::dict().release();
  const py::str key(literal);
  if (!known.contains(key)) known[key] = py::eval(key, py::dict());
  return known[key];
}

// NumPy's spellings, which PyTorch accepts too.
std::string_view canonical(std::string_view keyword) {
  return keyword == "axis" ? "dim" : keyword == "keepdims" ? "keepdim" : keyword;
}

bool is_factor(std::string_view op, const Parameter& parameter) {
  return (op.starts_with("add") || op.starts_with("sub")) &&
         (parameter.name == "alpha" || parameter.name == "value");
}

int find_parameter(const std::vector<Parameter>& parameters, PyObject* keyword) {
  const int count = static_cast<int>(parameters.size());
  for (int i = 0; i < count; ++i) {
    if (parameters[i].key.ptr() == keyword) return i;
  }
  const std::string_view name = canonical(py::handle(keyword).cast<std::string_view>());
  for (int i = 0; i < count; ++i) {
    if (parameters[i].name == name) return i;
  }
  return -1;
}

}  // namespace

Signature::Signature(std::string_view text, const std::vector<const char*>& annotations,
                     const char* result_type) {
  if (const size_t newline = text.find('\n'); newline != text.npos) {
    description = text.substr(newline + 1);
    text = text.substr(0, newline);
  }
  const size_t open = text.find('('), close = text.find(')'), arrow = text.find(" -> ");
  name = text.substr(0, open);
  if (description.empty() && name.ends_with('_') && !name.ends_with("__"))
    description = "`" + name.substr(0, open - 1) + "` in place.";
  result = arrow == text.npos ? result_type : text.substr(arrow + 4);
  bool keyword_only = false;
  for (size_t start = open + 1; start < close;) {
    const size_t end = std::min(text.find(", ", start), close);
    std::string_view parameter = text.substr(start, end - start);
    start = end + 2;
    if (parameter.starts_with('*')) {
      keyword_only = true;
      parameter.remove_prefix(1);
      is_variadic = !parameter.empty();
    }
    if (parameter.empty()) continue;
    add(parameter, annotations.at(parameters.size()));
    positional += !keyword_only;
  }
  EMERY_CHECK(parameters.size() == annotations.size(), "the signature of ", name,
              " does not fit its function");
}

void Signature::add(std::string_view text, const char* annotation) {
  EMERY_CHECK(parameters.size() < Arguments::kMost, name, " has too many parameters");
  const size_t equals = text.find('=');
  Parameter parameter{std::string(text.substr(0, equals))};
  parameter.key =
      py::reinterpret_steal<py::object>(PyUnicode_InternFromString(parameter.name.c_str()));
  parameter.annotation = annotation;
  if (equals != text.npos) {
    parameter.default_text = text.substr(equals + 1);
    parameter.default_value = evaluate(parameter.default_text);
  }
  parameters.push_back(std::move(parameter));
}

void Signature::match(PyObject* const* args, Py_ssize_t count, PyObject* keywords,
                      Arguments& arguments, py::object& packed, PyObject*& out) const {
  const int total = static_cast<int>(parameters.size());
  PyObject** values = arguments.values;
  arguments.op = name.c_str();
  arguments.parameters = parameters.data();
  const int direct = positional + (is_variadic && count == positional + 1);
  for (int i = 0; i < total; ++i) values[i] = i < direct && i < count ? args[i] : nullptr;
  if (count == total && count > direct && is_factor(name, parameters.back())) {
    // The older order, as in add_(-lr, grad).
    values[total - 1] = args[1];
    std::copy(args + 2, args + count, values + 1);
  } else if (count > direct) {
    EMERY_CHECK_AS(Type, is_variadic, name, ": takes at most ", positional,
                   " positional arguments, but got ", count);
    packed = py::tuple(count - positional);
    for (int i = positional; i < count; ++i)
      PyTuple_SET_ITEM(packed.ptr(), i - positional, Py_NewRef(args[i]));
    values[positional] = packed.ptr();
  }
  for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); ++k) {
    const py::handle keyword = PyTuple_GET_ITEM(keywords, k);
    const int index = find_parameter(parameters, keyword.ptr());
    const bool is_out =
        index < 0 && result == "Tensor" && keyword.cast<std::string_view>() == "out";
    EMERY_CHECK_AS(Type, index >= 0 || is_out, name, ": got an unexpected keyword argument '",
                   keyword.cast<std::string_view>(), "'");
    EMERY_CHECK_AS(Type, is_out || !values[index], name, ": got two values for '",
                   parameters[index].name, "'");
    (is_out ? out : values[index]) = args[count + k];
  }
  for (int i = 0; i < total; ++i) {
    if (!values[i]) values[i] = parameters[i].default_value.ptr();
    EMERY_CHECK_AS(Type, values[i], name, ": the argument '", parameters[i].name, "' is missing");
  }
}

std::string Signature::text(bool annotated) const {
  std::string text = "(";
  for (int i = 0; i < static_cast<int>(parameters.size()); ++i) {
    const Parameter& parameter = parameters[i];
    const bool gathers = is_variadic && i == positional;
    text += i ? ", " : "";
    text += i != positional ? "" : gathers ? "*" : "*, ";
    text += parameter.name;
    if (annotated) {
      const bool may_be_none =
          parameter.default_text == "None" && parameter.annotation != std::string_view("Any");
      text += std::string(": ") + parameter.annotation + (may_be_none ? " | None" : "");
    }
    if (parameter.default_value && !gathers)
      text += (annotated ? " = " : "=") + parameter.default_text;
  }
  return text + (annotated ? ") -> " + result : ")");
}

}  // namespace emery
