// Tensors to and from nested Python sequences and numbers.

#include "bindings/arrays.h"
#include "bindings/module.h"
#include "bindings/op.h"
#include "kernels/copy.h"
#include "ops/creation.h"
#include "ops/strided/map.h"

namespace emery {
namespace {

// Flattens the data while checking that it is rectangular, then converts it.
class Builder {
 public:
  Tensor build(PyObject* data, std::optional<DType> requested) {
    collect(data, 0);
    const DType dtype = requested.value_or(inferred_.value_or(default_dtype()));
    const Tensor result = empty(shape_, dtype);
    const ElementLoop from_real = kernels<CopyKernels>().converter(DType::Float64, dtype);
    const ElementLoop from_whole = kernels<CopyKernels>().converter(DType::Int64, dtype);
    const bool checks_range = !is_floating(dtype) && dtype != DType::Bool;
    int64_t position = 0;
    auto block = blocks_.begin();
    for (const Leaf& leaf : leaves_) {
      if (leaf.kind == Leaf::kBlock) {
        copy_elements(result.alias(block->shape(), contiguous_strides(block->shape()), position),
                      *block);
        position += block++->numel();
        continue;
      }
      const bool real = leaf.kind == Leaf::kReal;
      if (checks_range && (real || dtype != DType::Int64))
        check_fits("tensor", real ? Operand(leaf.real) : Operand(leaf.whole), dtype);
      const void* source = &leaf.real;
      (real ? from_real : from_whole)(result.data() + position++ * item_size(dtype), &source, 1);
    }
    return result;
  }

 private:
  struct Leaf {
    enum { kReal, kWhole, kBlock } kind;
    union {
      double real;
      int64_t whole;
    };
  };

  void collect(PyObject* value, int depth) {
    if (PyList_Check(value) || PyTuple_Check(value)) return collect_items(value, depth);
    const bool plain_float = PyFloat_CheckExact(value);
    if (plain_float || (PyFloat_Check(value) && !is_numpy_scalar(value))) {
      leaves_.push_back({Leaf::kReal, {.real = PyFloat_AS_DOUBLE(value)}});
      return finish_leaf(depth, default_dtype());
    }
    if (int64_t whole; PyLong_Check(value) && load(value, whole)) {
      leaves_.push_back({Leaf::kWhole, {.whole = whole}});
      return finish_leaf(depth, PyBool_Check(value) ? DType::Bool : DType::Int64);
    }
    if (const Tensor tensor = as_tensor(value)) {
      EMERY_CHECK_AS(Value, depth == 0 || tensor.numel() == 1,
                     "tensor: only one-element tensors can be items of a list, but one has shape ",
                     tensor.shape(), "; use stack()");
      return collect_block(depth == 0 ? tensor : tensor.alias({}, {}), depth);
    }
    if (is_numpy_scalar(value) || is_array(value) || py::hasattr(value, "__array__")) {
      return collect_block(tensor_from_array(value, Sharing::kIfPossible), depth);
    }
    EMERY_CHECK_AS(
        Type, PySequence_Check(value) && !PyUnicode_Check(value) && !PyBytes_Check(value),
        "tensor: needs numbers, arrays or sequences of them, but got ", Py_TYPE(value)->tp_name);
    collect_items(py::list(py::reinterpret_borrow<py::object>(value)).ptr(), depth);
  }

  void collect_items(PyObject* items, int depth) {
    const Py_ssize_t count = PySequence_Fast_GET_SIZE(items);
    enter_axis(depth, count);
    for (Py_ssize_t i = 0; i < count; ++i) {
      EMERY_CHECK(PySequence_Fast_GET_SIZE(items) == count,
                  "tensor: a list changed while it was read");
      collect(py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(items, i)).ptr(),
              depth + 1);
    }
    shape_known_ = true;
  }

  void collect_block(const Tensor& block, int depth) {
    for (int64_t size : block.shape()) enter_axis(depth++, size);
    leaves_.push_back({Leaf::kBlock});
    blocks_.push_back(block);
    finish_leaf(depth, block.dtype());
  }

  void enter_axis(int depth, int64_t size) {
    if (!shape_known_) return shape_.push_back(size);
    EMERY_CHECK_AS(Value, depth < shape_.size(), "tensor: expected a number at dimension ", depth,
                   ", but got a sequence");
    EMERY_CHECK_AS(Value, size == shape_[depth], "tensor: expected a sequence of length ",
                   shape_[depth], " at dimension ", depth, ", but got one of length ", size);
  }

  void finish_leaf(int depth, DType dtype) {
    EMERY_CHECK_AS(Value, depth == shape_.size(), "tensor: expected a sequence of length ",
                   shape_[depth], " at dimension ", depth, ", but got a number");
    shape_known_ = true;
    if (inferred_ != dtype) inferred_ = promote(inferred_.value_or(dtype), dtype);
  }

  Dims shape_;
  bool shape_known_ = false;  // The first branch of the data sets the shape.
  std::optional<DType> inferred_;
  PoolVector<Leaf> leaves_;
  TensorVector blocks_;
};

template <class T>
py::object nest(const T*& next, const Dims& shape, int depth) {
  if (depth == shape.size()) return to_python(*next++);
  py::list items(shape[depth]);
  for (int64_t i = 0; i < shape[depth]; ++i)
    PyList_SET_ITEM(items.ptr(), i, nest(next, shape, depth + 1).release().ptr());
  return items;
}

template <class T>
py::object list_of(const Tensor& tensor, DType dtype) {
  const Tensor values = packed(tensor, dtype);
  const T* next = values.data<T>();
  return nest(next, Dims(tensor.shape()), 0);
}

py::object to_list(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) return list_of<double>(tensor, DType::Float64);
  return tensor.dtype() == DType::Bool ? list_of<bool>(tensor, DType::Bool)
                                       : list_of<int64_t>(tensor, DType::Int64);
}

py::object to_number(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) return to_python(item<double>(tensor));
  const int64_t whole = item<int64_t>(tensor);
  return tensor.dtype() == DType::Bool ? to_python(whole != 0) : to_python(whole);
}

const Tensor& as_number(const Tensor& tensor) {
  EMERY_CHECK_AS(
      Value, tensor.numel() == 1,
      "only a one-element tensor can be converted to a Python number, but this one has shape ",
      tensor.shape());
  return tensor;
}

const Bindings lists_bindings([](py::module_&) {
  def("tensor(data, *, dtype=None)\n"
      "A copy of a number, nested sequences, an array or a tensor, without history.",
      kFunction | kFactory, tensor_from_data);
  def("new_tensor(self, data, *, dtype=None)\n"
      "`tensor` with this one's dtype.",
      kMethod | kFactory, [](const Tensor& self, py::handle data, std::optional<DType> dtype) {
        return tensor_from_data(data, dtype.value_or(self.dtype()));
      });
  def("tolist(self)\n"
      "The elements as nested lists of Python numbers.",
      kMethod, to_list);
  def("item(self)\n"
      "The only element, as a Python number.",
      kMethod, to_number);
  def("__float__(self)", kMethod, [](const Tensor& self) { return item<double>(as_number(self)); });
  def("__int__(self) -> int", kMethod, [](const Tensor& self) -> py::object {
    return is_floating(self.dtype()) ? py::int_(to_number(as_number(self)))
                                     : to_python(item<int64_t>(as_number(self)));
  });
  def("__index__(self)", kMethod, [](const Tensor& self) {
    EMERY_CHECK_AS(Type, self.numel() == 1 && !is_floating(self.dtype()),
                   "only a one-element integer tensor can be used as an index, but this one is ",
                   self.dtype(), " of shape ", self.shape());
    return item<int64_t>(self);
  });
  def("__bool__(self)", kMethod, [](const Tensor& self) {
    EMERY_CHECK(self.numel() == 1, "the truth of a tensor of shape ", self.shape(),
                " is ambiguous; use any() or all()");
    return item<double>(self) != 0;
  });
});

}  // namespace

Tensor tensor_from_data(py::handle data, std::optional<DType> dtype) {
  return Builder().build(data.ptr(), dtype);
}

}  // namespace emery
