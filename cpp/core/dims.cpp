#include "core/dims.h"

#include <algorithm>

#include "core/error.h"

namespace emery {

Dims Dims::filled(int64_t count, int64_t value) {
  Dims dims;
  for (int64_t i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

void Dims::insert(int index, int64_t value) {
  push_back(value);
  std::rotate(begin() + index, end() - 1, end());
}

void Dims::erase(int index) {
  std::copy(begin() + index + 1, end(), begin() + index);
  --size_;
}

void Dims::fail_too_many() {
  EMERY_FAIL(Runtime, "a tensor has at most ", kMaxDims, " dimensions");
}

std::string describe(const Dims& dims) {
  std::string text = "(";
  for (int i = 0; i < dims.size(); ++i) text += (i ? ", " : "") + std::to_string(dims[i]);
  return text + (dims.size() == 1 ? ",)" : ")");
}

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int d = shape.size() - 1; d >= 0; --d) {
    strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return strides;
}

void check_shape(const char* op, const Dims& shape) {
  int64_t bytes = sizeof(double);
  for (int64_t size : shape) {
    EMERY_CHECK(size >= 0, op, ": sizes cannot be negative, but the shape is ", shape);
    EMERY_CHECK(!__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes), op,
                ": the shape ", shape, " has more elements than memory can address");
  }
}

Dims broadcast_shapes(const char* op, const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int d = 0, at = shape.size() - shorter.size(); d < shorter.size(); ++d, ++at) {
    if (shape[at] == 1) shape[at] = shorter[d];
    EMERY_CHECK(shorter[d] == shape[at] || shorter[d] == 1, op, ": the shapes ", a, " and ", b,
                " cannot be broadcast together");
  }
  return shape;
}

bool broadcasts_to(const Dims& shape, const Dims& target) {
  const int extra = target.size() - shape.size();
  if (extra < 0) return false;
  for (int d = 0; d < shape.size(); ++d) {
    if (shape[d] != 1 && shape[d] != target[d + extra]) return false;
  }
  return true;
}

int wrap_dim(const char* op, int64_t dim, int ndim) {
  const int count = std::max(ndim, 1);
  EMERY_CHECK_AS(Index, dim >= -count && dim < count, op, ": dim must be from ", -count, " to ",
                 count - 1, ", but is ", dim);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

}  // namespace emery
