// What a tensor says about itself, and its copies and casts.

#include "autograd/history.h"
#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/creation.h"

namespace emery {
namespace {

py::object one_or_all(const char* op, const Dims& values, std::optional<int64_t> dim) {
  if (!dim) return to_python(values);
  EMERY_CHECK_AS(Index, !values.empty(), op, ": the tensor has no dimensions");
  return to_python(values[wrap_dim(op, *dim, values.size())]);
}

template <DType Type>
void def_cast(const std::string& name) {
  def(name + "(self)\nThe tensor as " + describe(Type) + ": a copy, unless it has that dtype.",
      kMethod, [](const Tensor& self) { return cast(self, Type); });
}

// A slice of a Size is a Size. This is native because shape[0] is in every inner loop.
py::object size_item(py::handle size, py::handle key) {
  const auto item = py::reinterpret_steal<py::object>(
      PyTuple_Type.tp_as_mapping->mp_subscript(size.ptr(), key.ptr()));
  if (!item) throw py::error_already_set();
  return PySlice_Check(key.ptr()) ? py::type::handle_of(size)(item) : item;
}

py::object make_subclass(py::handle type, const Tensor& data, bool needs_grad) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type.ptr());
  EMERY_CHECK_AS(Type, PyType_Check(type.ptr()) && PyType_IsSubtype(subclass, tensor_type),
                 "the class must derive from Tensor");
  const Tensor alias = data.alias();
  set_requires_grad(alias, needs_grad);
  return wrap(alias.object(), subclass);
}

const Bindings tensor_bindings([](py::module_&) {
  using Self = const Tensor&;
  def("make_subclass(cls, data, requires_grad=False)", kInternal, make_subclass);
  python_type("Size").attr("__getitem__") =
      make_op("__getitem__(self, key)", 0, implement(+[](py::handle size, py::handle key) {
                EMERY_CHECK_AS(Type, PyTuple_Check(size.ptr()), "__getitem__: needs a Size");
                return size_item(size, key);
              }));

  property(
      "shape(self) -> Size\n"
      "The size of each dimension.",
      [](Self self) { return self.shape(); });
  property(
      "ndim(self)\n"
      "The number of dimensions.",
      [](Self self) { return int64_t{self.ndim()}; });
  property(
      "dtype(self)\n"
      "The type of the elements.",
      [](Self self) { return self.dtype(); });
  property("_version(self)",
           [](Self self) { return static_cast<int64_t>(self->storage->version); });
  def("size(self, dim=None)\n"
      "The shape, or the size of one dimension.",
      kMethod,
      [](Self self, std::optional<int64_t> dim) { return one_or_all("size", self.shape(), dim); });
  def("stride(self, dim=None)\n"
      "The step between neighbours in elements, for every dimension or for one.",
      kMethod, [](Self self, std::optional<int64_t> dim) {
        const py::object strides = one_or_all("stride", self.strides(), dim);
        return dim ? strides : py::reinterpret_steal<py::object>(PySequence_Tuple(strides.ptr()));
      });
  for (const std::string name : {"dim", "ndimension"})
    def(name + "(self)\nThe number of dimensions.", kMethod,
        [](Self self) { return int64_t{self.ndim()}; });
  def("numel(input)\n"
      "The number of elements.",
      kBoth, [](Self input) { return input.numel(); });
  def("nelement(self)\n"
      "Another name for `numel`.",
      kMethod, [](Self self) { return self.numel(); });
  def("element_size(self)\n"
      "The bytes in one element.",
      kMethod, [](Self self) { return self.item_size(); });
  def("data_ptr(self)\n"
      "The address of the first element.",
      kMethod, [](Self self) { return reinterpret_cast<int64_t>(self.data()); });
  def("storage_offset(self)\n"
      "How many elements into its storage the tensor starts.",
      kMethod,
      [](Self self) -> int64_t { return (self.data() - self->storage->data) / self.item_size(); });
  def("is_contiguous(self, memory_format=None)\n"
      "Whether the elements lie in row-major order without gaps.",
      kMethod, [](Self self, py::handle) { return self.is_contiguous(); });
  def("is_floating_point(input)\n"
      "Whether the dtype is a floating one.",
      kBoth, [](Self input) { return is_floating(input.dtype()); });
  def("result_type(tensor, other)\n"
      "The dtype of arithmetic on these two tensors or numbers.",
      kFunction, [](const Operand& a, const Operand& b) { return result_type({a, b}); });
  def("__len__(self)", kMethod, [](Self self) {
    EMERY_CHECK_AS(Type, self.ndim() > 0, "len() of a tensor with no dimensions");
    return self.size(0);
  });

  def("clone(input, *, memory_format=None)\n"
      "A copy through which gradients flow.",
      kInternal | kMethod, [](Self input, py::handle format) {
        const bool repacks = !input.is_contiguous() && !format.is_none() &&
                             python_type("asks_for_contiguous")(format).cast<bool>();
        return repacks ? contiguous(input) : clone(input);
      });
  def("contiguous(self, memory_format=None)\n"
      "The tensor if it is contiguous, or else a copy that is.",
      kMethod, [](Self self, py::handle) { return contiguous(self); });
  def("cast(input, dtype)", kInternal, cast);
  def("type_as(self, other)\n"
      "The tensor in the dtype of `other`.",
      kMethod, [](Self self, Self other) { return cast(self, other.dtype()); });
  def_cast<DType::Bool>("bool");
  def_cast<DType::UInt8>("byte");
  def_cast<DType::Int8>("char");
  def_cast<DType::Int16>("short");
  def_cast<DType::Int32>("int");
  def_cast<DType::Int64>("long");
  def_cast<DType::Float16>("half");
  def_cast<DType::BFloat16>("bfloat16");
  def_cast<DType::Float32>("float");
  def_cast<DType::Float64>("double");

  def("copy_(self, src, non_blocking=False)\n"
      "Overwrites the elements with `src`, broadcast and converted.",
      kMethod, [](Self self, const Operand& source, bool) { return copy_(self, source); });
  def("fill_(self, value)\n"
      "Sets every element to `value`.",
      kMethod, fill_);
  def("zero_(self)\n"
      "Sets every element to zero.",
      kMethod, [](Self self) { return fill_(self, 0); });
});

}  // namespace
}  // namespace emery
