#include "bindings/arrays.h"

#include <pybind11/numpy.h>

#include "autograd/history.h"
#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

// NumPy's kind for each DType; it has no bfloat16.
constexpr char kKinds[kDTypeCount] = {'b', 'u', 'i', 'i', 'i', 'i', 'f', 0, 'f', 'f'};

class ArrayOwner final : public Object {
 public:
  explicit ArrayOwner(py::object array) : array_(std::move(array)) {}

 private:
  py::object array_;
};

std::optional<DType> dtype_of(const py::dtype& dtype) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kKinds[i] == dtype.kind() && item_size(static_cast<DType>(i)) == dtype.itemsize())
      return static_cast<DType>(i);
  }
  return {};
}

py::dtype numpy_dtype(DType dtype) {
  static py::handle known[kDTypeCount];
  py::handle& entry = known[static_cast<int>(dtype)];
  if (!entry) entry = py::dtype(describe(dtype)).release();
  return py::reinterpret_borrow<py::dtype>(entry);
}

// Why a tensor cannot share this array's memory, or null if it can.
const char* obstacle_to_sharing(const py::array& array) {
  const py::ssize_t size = array.itemsize();
  if (array.dtype().byteorder() == '>') return "its byte order is not this machine's";
  if (array.size() == 0) return nullptr;
  if (reinterpret_cast<uintptr_t>(array.data()) % size != 0) return "its memory is not aligned";
  for (py::ssize_t d = 0; d < array.ndim(); ++d) {
    if (array.shape(d) == 1) continue;
    if (array.strides(d) < 0) return "it has a negative stride";
    if (array.strides(d) % size != 0) return "its strides are no multiple of its item size";
  }
  return nullptr;
}

Tensor borrow(const py::array& array, DType dtype) {
  Dims shape, strides;
  for (py::ssize_t d = 0; d < array.ndim(); ++d) {
    shape.push_back(array.shape(d));
    strides.push_back(std::abs(array.strides(d)) / array.itemsize());
  }
  char* data = static_cast<char*>(const_cast<void*>(array.data()));
  Storage* storage = new Storage(data, extent(shape, strides) * item_size(dtype),
                                 new ArrayOwner(array), !array.writeable());
  return new TensorImpl(storage, data, shape, strides, dtype);
}

py::object array_from_tensor(const Tensor& tensor, bool force) {
  EMERY_CHECK(force || !tracks(tensor),
              "numpy: the tensor requires grad; use tensor.detach().numpy()");
  EMERY_CHECK_AS(Type, tensor.dtype() != DType::BFloat16,
                 "numpy: NumPy has no bfloat16; convert with .float()");
  std::vector<py::ssize_t> strides;
  for (int64_t stride : tensor.strides()) strides.push_back(stride * tensor.item_size());
  py::array array(numpy_dtype(tensor.dtype()), {tensor.shape().begin(), tensor.shape().end()},
                  std::move(strides), tensor.data(), to_python(tensor.alias()));
  if (tensor->storage->read_only) array.attr("setflags")(py::arg("write") = false);
  return array;
}

const Bindings arrays_bindings([](py::module_&) {
  def("from_numpy(ndarray)\n"
      "A tensor that shares the array's memory.",
      kFunction, [](py::handle array) {
        EMERY_CHECK_AS(Type, is_array(array.ptr()), "from_numpy: needs a NumPy array, but got ",
                       Py_TYPE(array.ptr())->tp_name);
        return tensor_from_array(array, Sharing::kRequired);
      });
  def("share_or_copy(array)", kInternal,
      [](py::handle array) { return tensor_from_array(array, Sharing::kIfPossible); });
  def("numpy(self, *, force=False) -> NDArray[Any]\n"
      "An array that shares the tensor's memory. One that requires grad needs `force`.",
      kMethod, array_from_tensor);
});

}  // namespace

bool is_array(PyObject* value) { return py::isinstance<py::array>(value); }

bool is_numpy_scalar(PyObject* value) {
  static const py::handle generic =
      py::object(py::module_::import("numpy").attr("generic")).release();
  return PyObject_TypeCheck(value, reinterpret_cast<PyTypeObject*>(generic.ptr()));
}

Tensor tensor_from_array(py::handle value, Sharing sharing) {
  const py::array array = py::reinterpret_borrow<py::object>(value);
  const std::optional<DType> dtype = dtype_of(array.dtype());
  const bool widens = !dtype && sharing == Sharing::kIfPossible && array.dtype().kind() == 'u' &&
                      array.itemsize() < 8;
  EMERY_CHECK_AS(
      Type, dtype || widens, "a NumPy array of type ", std::string(py::str(array.dtype())),
      " cannot become a tensor; convert it with astype() to float32, float64, int64 or bool");
  const char* obstacle = obstacle_to_sharing(array);
  if (dtype && !obstacle) return borrow(array, *dtype);
  EMERY_CHECK_AS(Value, sharing == Sharing::kIfPossible,
                 "from_numpy: the array cannot be shared because ", obstacle,
                 "; emery.tensor() makes a copy");
  const DType native = dtype.value_or(DType::Int64);
  return borrow(array.attr("astype")(numpy_dtype(native), "C"), native);
}

}  // namespace emery
