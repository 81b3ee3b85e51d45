#include "core/tensor.h"

#include <algorithm>
#include <optional>

namespace emery {
namespace {

template <class T>
Tensor make_number(T value, DType dtype) {
  Tensor number = empty({}, dtype);
  *number.data<T>() = value;
  number->is_number = true;
  return number;
}

Tensor allocate_tensor(const Dims& shape, const Dims& strides, int64_t elements, DType dtype) {
  Ref<Storage> storage = new Storage(elements * item_size(dtype));
  char* data = storage->data;
  return new TensorImpl(std::move(storage), data, shape, strides, dtype);
}

}  // namespace

TensorImpl::TensorImpl(Ref<Storage> storage, char* data, const Dims& shape, const Dims& strides,
                       DType dtype)
    : storage(std::move(storage)), data(data), shape(shape), strides(strides), dtype(dtype) {
  numel = 1;
  contiguous = true;
  for (int d = shape.size() - 1; d >= 0; --d) {
    contiguous &= shape[d] == 1 || strides[d] == numel;
    numel *= shape[d];
  }
  contiguous |= numel == 0;
}

void TensorImpl::visit_references(Visitor& visitor) const {
  for (const Object* target :
       {grad_fn.object(), grad.object(), base.object(), leaf_hook.object()}) {
    visitor.object(target);
  }
}

void TensorImpl::share_elements_of(const TensorImpl& other) {
  data = other.data;
  shape = other.shape;
  strides = other.strides;
  numel = other.numel;
  dtype = other.dtype;
  contiguous = other.contiguous;
  storage = other.storage;
}

Tensor Tensor::alias(const Dims& shape, const Dims& strides, int64_t offset) const {
  return new TensorImpl(get()->storage, data() + offset * item_size(), shape, strides, dtype());
}

Tensor Tensor::alias() const {
  Tensor same = alias(shape(), strides());
  same->is_number = get()->is_number;
  return same;
}

Operand::Operand(double value) : Tensor(make_number(value, DType::Float64)) {}
Operand::Operand(int64_t value) : Tensor(make_number(value, DType::Int64)) {}
Operand::Operand(bool value) : Tensor(make_number(value, DType::Bool)) {}

Tensor empty(const Dims& shape, DType dtype) {
  check_shape("new tensor", shape);
  return allocate_tensor(shape, contiguous_strides(shape), shape.product(), dtype);
}

Tensor empty_strided(const Dims& shape, const Dims& strides, DType dtype) {
  return allocate_tensor(shape, strides, extent(shape, strides), dtype);
}

int64_t extent(const Dims& shape, const Dims& strides) {
  int64_t last = 0;
  for (int d = 0; d < shape.size(); ++d) {
    if (shape[d] == 0) return 0;
    last += (shape[d] - 1) * strides[d];
  }
  return last + 1;
}

bool may_overlap_itself(const Dims& shape, const Dims& strides) {
  if (shape.product() == 0) return false;
  // Each axis must step past everything that the finer axes reach.
  for (int d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    int64_t reach = 0;
    for (int finer = 0; finer < shape.size(); ++finer) {
      if (finer != d && strides[finer] <= strides[d]) reach += (shape[finer] - 1) * strides[finer];
    }
    if (strides[d] <= reach) return true;
  }
  return false;
}

bool may_share_memory(const Tensor& a, const Tensor& b) {
  const auto end = [](const Tensor& t) {
    return t.data() +
           (t.is_contiguous() ? t.numel() : extent(t.shape(), t.strides())) * t.item_size();
  };
  return std::less()(a.data(), end(b)) && std::less()(b.data(), end(a));
}

bool is_sole_owner(const Tensor& tensor) {
  if (tensor->reference_count() != 1 || tensor->storage->owner) return false;
  // A view holds its storage twice: itself, and through its base.
  const Tensor& base = tensor->base;
  if (base && base->reference_count() != 1) return false;
  return tensor->storage->reference_count() == (base && base->storage.is(tensor->storage) ? 2 : 1);
}

DType result_type(Tensors operands) {
  std::optional<DType> ranks[3];  // Numbers, scalar tensors, tensors with axes.
  for (const Tensor& operand : operands) {
    const bool number = operand->is_number;
    const DType dtype = number && is_floating(operand.dtype()) ? default_dtype() : operand.dtype();
    std::optional<DType>& rank = ranks[number ? 0 : operand.ndim() == 0 ? 1 : 2];
    rank = rank ? promote(*rank, dtype) : dtype;
  }
  std::optional<DType> result;
  for (const std::optional<DType>& rank : ranks) {
    if (rank) result = !result || can_store(*result, *rank) ? *rank : promote(*rank, *result);
  }
  return *result;
}

}  // namespace emery
