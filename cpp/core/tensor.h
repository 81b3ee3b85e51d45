#pragma once

#include <initializer_list>
#include <span>

#include "core/dims.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/object.h"
#include "core/pool_vector.h"

namespace emery {

// A block of memory, shared by a tensor and its views.
class Storage : public Object {
 public:
  explicit Storage(size_t bytes) : data(static_cast<char*>(allocate(bytes))), bytes(bytes) {}
  // Borrows memory that `owner` keeps alive.
  Storage(char* data, size_t bytes, Ref<Object> owner, bool read_only)
      : data(data), bytes(bytes), owner(std::move(owner)), read_only(read_only) {}
  ~Storage() override {
    if (!owner) deallocate(data, bytes);
  }

  char* const data;
  const size_t bytes;
  const Ref<Object> owner;
  const bool read_only = false;
  uint64_t version = 0;  // Counts in-place writes, so that backward can notice them.
};

class Node;
class Hook;
struct TensorImpl;

// A handle: copies refer to the same tensor, and `const` does not protect the elements.
// A default-constructed one is undefined, and stands for Python's None.
class Tensor : public Ref<TensorImpl> {
 public:
  using Ref::Ref;

  const Dims& shape() const;
  const Dims& strides() const;  // In elements, and never negative.
  int ndim() const { return shape().size(); }
  int64_t size(int dim) const { return shape()[dim < 0 ? dim + ndim() : dim]; }
  int64_t stride(int dim) const { return strides()[dim < 0 ? dim + ndim() : dim]; }
  int64_t numel() const;
  DType dtype() const;
  int64_t item_size() const { return emery::item_size(dtype()); }
  bool is_contiguous() const;
  template <class T = char>
  T* data() const;
  template <class T>
  T* data_or_null() const {
    return *this ? data<T>() : nullptr;
  }

  // A tensor on the same storage with no history. `offset` counts elements from this one's first.
  Tensor alias(const Dims& shape, const Dims& strides, int64_t offset = 0) const;
  Tensor alias() const;
};

struct TensorImpl : Object {
  TensorImpl(Ref<Storage> storage, char* data, const Dims& shape, const Dims& strides, DType dtype);
  void visit_references(Visitor& visitor) const override;

  // Points this tensor at the other's elements.
  void share_elements_of(const TensorImpl& other);

  Ref<Storage> storage;
  char* data;
  Dims shape, strides;
  int64_t numel;
  DType dtype;
  bool contiguous;
  bool is_number = false;  // Stands for a Python number, which has least say in type promotion.

  // The rest belongs to autograd/; see autograd/history.h.
  bool leaf_requires_grad = false;
  bool retains_grad = false;
  bool cut_from_base = false;  // A view taken under no_grad of a tensor that requires grad.
  int output_index = 0;
  uint32_t history_stamp = 0;  // On a base, counts changes of history; on a view, the last seen.
  Ref<Node> grad_fn;
  Node* accumulator = nullptr;  // Weak.
  Tensor grad, base;
  Ref<Hook> leaf_hook;
  TensorImpl** retained_by = nullptr;  // The weak pointer through which a node fills `grad`.

 private:
  void withdraw_weak_pointers() override {
    if (retained_by) *retained_by = nullptr;
  }
};

inline const Dims& Tensor::shape() const { return get()->shape; }
inline const Dims& Tensor::strides() const { return get()->strides; }
inline int64_t Tensor::numel() const { return get()->numel; }
inline DType Tensor::dtype() const { return get()->dtype; }
inline bool Tensor::is_contiguous() const { return get()->contiguous; }
template <class T>
T* Tensor::data() const {
  return reinterpret_cast<T*>(get()->data);
}

// An argument that may also be a plain number.
struct Operand : Tensor {
  Operand() = default;
  Operand(Tensor tensor) : Tensor(std::move(tensor)) {}
  Operand(double value);
  Operand(int64_t value);
  Operand(int value) : Operand(int64_t{value}) {}
  Operand(bool value);
};

using TensorVector = PoolVector<Tensor>;

// A borrowed list, which can be written as {a, b}.
struct Tensors : std::span<const Tensor> {
  using span::span;
  Tensors(span list) : span(list) {}
  Tensors(std::initializer_list<Tensor> list) : span(list.begin(), list.size()) {}
};

Tensor empty(const Dims& shape, DType dtype);
Tensor empty_strided(const Dims& shape, const Dims& strides, DType dtype);

// How many elements lie from a layout's first to its last, both included.
int64_t extent(const Dims& shape, const Dims& strides);

// Whether two indices may name one element, as in an expanded tensor.
bool may_overlap_itself(const Dims& shape, const Dims& strides);

// Whether the address ranges meet.
bool may_share_memory(const Tensor& a, const Tensor& b);

// Whether nothing else can see this tensor or its memory, so that it may be overwritten or kept.
bool is_sole_owner(const Tensor& tensor);

// PyTorch's promotion: tensors with axes decide within a kind, then scalar tensors, then numbers.
DType result_type(Tensors operands);

}  // namespace emery
