#include "ops/indexing.h"

#include "bindings/arrays.h"
#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/masks.h"

namespace emery {
namespace {

using Self = const Tensor&;

Subscript parse_array(Tensor array) {
  const bool is_integer =
      array.ndim() == 0 && !is_floating(array.dtype()) && array.dtype() > DType::UInt8;
  if (is_integer) return {Subscript::kInteger, item<int64_t>(array)};
  return {Subscript::kArray, 0, 0, 1, std::move(array)};
}

Subscript parse_subscript(PyObject* key) {
  Subscript subscript{Subscript::kInteger};
  if (PySlice_Check(key)) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(key, &start, &stop, &step) != 0) throw py::error_already_set();
    return {Subscript::kSlice, start, stop, step};
  }
  if (key == Py_None) return {Subscript::kNewAxis};
  if (key == Py_Ellipsis) return {Subscript::kEllipsis};
  if (PyLong_CheckExact(key) && load(key, subscript.start)) return subscript;
  if (TensorImpl* tensor = as_tensor(key)) return parse_array(tensor);
  if (is_array(key)) {
    // NumPy's bytes are positions, though PyTorch's own are a mask.
    const Tensor array = tensor_from_array(key, Sharing::kIfPossible);
    return parse_array(array.dtype() == DType::UInt8 ? cast(array, DType::Int64) : array);
  }
  if (!PyBool_Check(key) && load(key, subscript.start)) return subscript;
  EMERY_CHECK_AS(
      Index,
      !PyFloat_Check(key) && !PyUnicode_Check(key) &&
          (PySequence_Check(key) || PyBool_Check(key) || is_numpy_scalar(key) ||
           py::hasattr(key, "__array__")),
      "index: only integers, slices, ..., None and integer or bool arrays are valid, but got ",
      Py_TYPE(key)->tp_name);
  const Tensor array = tensor_from_data(key, {});
  return parse_array(array.numel() == 0 ? cast(array, DType::Int64) : array);
}

// PyTorch reads a short list that holds more than numbers, such as [rows, columns], as a tuple.
bool stands_for_tuple(py::handle key) {
  constexpr Py_ssize_t kLongest = 31;
  if (!PyList_Check(key.ptr()) || PyList_GET_SIZE(key.ptr()) > kLongest) return false;
  for (const py::handle item : key) {
    PyObject* const part = item.ptr();
    if (as_tensor(part) || PySequence_Check(part) || PySlice_Check(part) || part == Py_Ellipsis ||
        part == Py_None)
      return true;
  }
  return false;
}

PoolVector<Subscript> parse_subscripts(py::handle key) {
  if (stands_for_tuple(key))
    return parse_subscripts(py::tuple(py::reinterpret_borrow<py::object>(key)));
  const bool is_tuple = PyTuple_Check(key.ptr());
  PoolVector<Subscript> subscripts(is_tuple ? PyTuple_GET_SIZE(key.ptr()) : 1);
  for (size_t i = 0; i < subscripts.size(); ++i)
    subscripts[i] = parse_subscript(is_tuple ? PyTuple_GET_ITEM(key.ptr(), i) : key.ptr());
  return subscripts;
}

// `name_` writes into its first argument, and `name` into a copy.
template <auto write_into, Write How>
void def_write(const std::string& name, const std::string& parameters, const char* description) {
  def(name + "_" + parameters, kMethod,
      [](Self input, int64_t dim, Self index, const Operand& source) {
        return write_into(input, dim, index, source, How);
      });
  def(name + parameters + "\n" + description, kBoth,
      [](Self input, int64_t dim, Self index, const Operand& source) {
        return write_into(clone(input), dim, index, source, How);
      });
}

template <bool InPlace>
Tensor scatter(Self input, int64_t dim, Self index, const Operand& source, const Operand& value) {
  EMERY_CHECK_AS(Type, bool(source) != bool(value), "scatter: needs either src or value");
  return scatter_(InPlace ? input : clone(input), dim, index, source ? source : value,
                  Write::kAssign);
}

template <bool InPlace>
Tensor index_add(Self input, int64_t dim, Self index, const Operand& source, const Operand& alpha) {
  const Tensor terms = item<double>(alpha) == 1 ? Tensor(source) : source * alpha;
  return index_write_(InPlace ? input : clone(input), dim, index, terms, Write::kAdd);
}

const Bindings indexing_bindings([](py::module_&) {
  def("__getitem__(self, key)", kMethod,
      [](Self self, py::handle key) { return get_item(self, parse_subscripts(key)); });
  def("__setitem__(self, key, value)", kMethod,
      [](Self self, py::handle key, const Operand& value) {
        set_item(self, parse_subscripts(key), value);
      });
  def("index_put_(self, indices, values, accumulate=False)", kMethod,
      [](Self self, Tensors indices, Self values, bool accumulate) {
        EMERY_CHECK_AS(Index, !indices.empty(), "index_put: the list of indices is empty");
        PoolVector<Subscript> subscripts;
        for (const Tensor& index : indices)
          subscripts.push_back({Subscript::kArray, 0, 0, 1, index});
        return set_item(self, subscripts, values, accumulate ? Write::kAdd : Write::kAssign);
      });
  def("index_select(input, dim, index)\n"
      "A copy of the slices at `index` along `dim`.",
      kBoth, index_select);
  def("gather(input, dim, index)\n"
      "Picks along `dim` by an index for each element: input[i, index[i, j]] where `dim` is 1.",
      kBoth, gather);
  def("scatter(input, dim, index, src=None, *, value=None)\n"
      "A copy with `src` or `value` written where `gather` would read.",
      kBoth, scatter<false>);
  def("scatter_(self, dim, index, src=None, *, value=None)", kMethod, scatter<true>);
  def_write<scatter_, Write::kAdd>(
      "scatter_add", "(input, dim, index, src)",
      "`scatter` that adds to the elements instead of replacing them.");
  def("index_add(input, dim, index, source, *, alpha=1)\n"
      "A copy with the slices of alpha * source added to those at `index` along `dim`.",
      kBoth, index_add<false>);
  def("index_add_(self, dim, index, source, *, alpha=1)", kMethod, index_add<true>);
  def_write<index_write_, Write::kAssign>(
      "index_copy", "(input, dim, index, source)",
      "A copy whose slices at `index` along `dim` are those of `source`.");
  def_write<index_write_, Write::kAssign>(
      "index_fill", "(input, dim, index, value)",
      "A copy whose slices at `index` along `dim` hold `value`.");
  def("nonzero(input)", kInternal, nonzero);
  def("masked_select(input, mask)\n"
      "A vector of the elements where `mask` is true.",
      kBoth, masked_select);
  def("masked_scatter(input, mask, source)\n"
      "A copy that takes the elements of `source`, in order, wherever `mask` is true.",
      kBoth, masked_scatter);
  def("scatter_extreme(input, dim, index, src, largest)", kInternal,
      [](Self input, int64_t dim, Self index, Self source, bool largest) {
        return scatter_(clone(input.alias()), dim, index, source.alias(),
                        largest ? Write::kMaximum : Write::kMinimum);
      });
});

}  // namespace
}  // namespace emery
