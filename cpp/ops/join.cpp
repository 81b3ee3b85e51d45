#include "ops/join.h"

#include <algorithm>
#include <cstring>

#include "autograd/history.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/reduction.h"
#include "ops/strided/map.h"
#include "ops/views.h"

namespace emery {
namespace {

// Programs start a running concatenation from tensor([]), which therefore joins anything.
bool is_placeholder(const Tensor& tensor) { return tensor.ndim() == 1 && tensor.numel() == 0; }

// Sees the result and each tensor as a matrix whose rows are the positions before `axis`, and sets
// those side by side. Going through a few rows of all the tensors at a time finishes each part of
// the result while it is in the cache, and gives threads work however small the tensors are.
// Declines tensors that need converting or gathering, and rows so long that they are shared anyway.
bool join_rows(const Tensor& result, int axis, Tensors tensors) {
  constexpr int64_t kBandBytes = 16384, kFewestRows = 16, kLongRowBytes = 1 << 17;
  if (result.numel() == 0) return true;
  const int64_t rows = result.shape().slice(0, axis).product(), size = result.item_size();
  struct Part {
    char *from, *to;
    int64_t columns;
  };
  PoolVector<Part> parts;
  parts.reserve(tensors.size());
  int64_t row_bytes = 0;
  for (const Tensor& tensor : tensors) {
    const int64_t columns = tensor.numel() / rows;
    if (!tensor.is_contiguous() || tensor.dtype() != result.dtype() ||
        columns * size > kLongRowBytes)
      return false;
    if (columns > 0) parts.push_back({tensor.data(), result.data() + row_bytes, columns});
    row_bytes += columns * size;
  }
  const int64_t count = parts.size(), part_bytes = row_bytes / count;
  const int64_t band = std::min(rows, std::max({int64_t{1}, kBandBytes / row_bytes,
                                                std::min(kFewestRows, kBandBytes / part_bytes)}));
  const MoveBlock move = kernels<CopyKernels>().mover(size);
  parallel_for(divide_up(rows, band) * count, 30 + band * (1 + part_bytes / 8.0),
               [&](int64_t begin, int64_t end) {
                 for (int64_t item = begin; item < end; ++item) {
                   const auto& [from, to, columns] = parts[item % count];
                   const int64_t first = item / count * band;
                   move({to + first * row_bytes, row_bytes, size},
                        {from + first * columns * size, columns * size, size},
                        std::min(band, rows - first), columns);
                 }
               });
  return true;
}

}  // namespace

Tensor cat(Tensors tensors, int64_t dim) {
  EMERY_CHECK_AS(Value, !tensors.empty(), "cat: the list of tensors is empty");
  const auto real = std::find_if_not(tensors.begin(), tensors.end(), is_placeholder);
  const Dims& model = (real == tensors.end() ? tensors[0] : *real).shape();
  EMERY_CHECK(!model.empty(),
              "cat: a tensor with no dimensions cannot be concatenated; use stack()");
  const int axis = real == tensors.end() ? 0 : wrap_dim("cat", dim, model.size());

  PoolVector<int64_t> lengths;
  lengths.reserve(tensors.size());
  Dims shape = model;
  int64_t total = 0;
  for (const Tensor& tensor : tensors) {
    lengths.push_back(is_placeholder(tensor) || tensor.ndim() != model.size() ? 0
                                                                              : tensor.size(axis));
    shape[axis] = lengths.back();
    EMERY_CHECK(tensor.shape() == shape || is_placeholder(tensor),
                "cat: the shapes must match except in dimension ", axis, ", but got ", model,
                " and, at position ", lengths.size() - 1, ", ", tensor.shape());
    total += lengths.back();
  }
  shape[axis] = total;

  Tensor result = empty(shape, result_type(tensors));
  if (!join_rows(result, axis, tensors)) {
    int64_t start = 0;
    for (size_t i = 0; i < tensors.size(); start += lengths[i++]) {
      if (tensors[i].numel() == 0) continue;
      copy_elements(result.alias(tensors[i].shape(), result.strides(), start * result.stride(axis)),
                    tensors[i]);
    }
  }
  if (tracks_any(tensors)) {
    record("cat", {result}, tensors, {}, [axis, lengths = std::move(lengths)](Backward& pass) {
      const TensorVector parts = split(pass.grad(), lengths, axis);
      for (int i = 0; i < static_cast<int>(parts.size()); ++i) {
        if (pass.needs(i))
          pass.set(i, lengths[i] ? parts[i] : reshape(parts[i], pass.input_shape(i)));
      }
    });
  }
  return result;
}

Tensor stack(Tensors tensors, int64_t dim) {
  EMERY_CHECK(!tensors.empty(), "stack: the list of tensors is empty");
  const Dims& model = tensors[0].shape();
  const int axis = wrap_dim("stack", dim, model.size() + 1);
  DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    EMERY_CHECK(tensor.shape() == model, "stack: the tensors must have one shape, but got ", model,
                " and, at position ", &tensor - tensors.data(), ", ", tensor.shape());
    dtype = promote(dtype, tensor.dtype());
  }
  Dims shape = model;
  shape.insert(axis, static_cast<int64_t>(tensors.size()));
  Tensor result = empty(shape, dtype);
  if (!join_rows(result, axis, tensors)) {
    Dims strides = result.strides();
    strides.erase(axis);
    for (int64_t i = 0; i < shape[axis]; ++i)
      copy_elements(result.alias(model, strides, i * result.stride(axis)), tensors[i]);
  }
  if (tracks_any(tensors)) {
    record("stack", {result}, tensors, {}, [axis](Backward& pass) {
      int i = 0;
      for (Tensor& part : unbind(pass.grad(), axis)) pass.set(i++, std::move(part));
    });
  }
  return result;
}

Tensor triangle(const Tensor& input, int64_t diagonal, bool upper) {
  const char* op = upper ? "triu" : "tril";
  EMERY_CHECK(input.ndim() >= 2, op, ": needs at least 2 dimensions, but the shape is ",
              input.shape());
  const Tensor source = packed(input), result = empty(input.shape(), input.dtype());
  const int64_t rows = input.size(-2), columns = input.size(-1), size = input.item_size(),
                row_bytes = columns * size;
  const int64_t first_split = std::clamp(diagonal, -rows, columns) + !upper;
  const char* from = source.data();
  char* to = result.data();
  parallel_for(
      columns ? input.numel() / columns : 0, 20 + row_bytes / 8.0, [=](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t split = std::clamp<int64_t>(first_split + row % rows, 0, columns) * size,
                        start = row * row_bytes;
          const int64_t kept = start + (upper ? split : 0), zeroed = start + (upper ? 0 : split);
          std::memcpy(to + kept, from + kept, upper ? row_bytes - split : split);
          std::memset(to + zeroed, 0, upper ? split : row_bytes - split);
        }
      });
  if (tracks(input)) {
    record(op, {result}, {input}, {}, [diagonal, upper](Backward& pass) {
      pass.set(0, triangle(pass.grad(), diagonal, upper));
    });
  }
  return result;
}

Tensor flip(const Tensor& input, const Dims& dims) {
  const AxisSet axes = dims.empty() ? 0 : axes_of("flip", input, dims);
  // The one place where strides are negative: this alias is only read, and never leaves.
  Dims strides = input.strides();
  int64_t offset = 0;
  for (int d = 0; d < input.ndim() && input.numel() > 0; ++d) {
    if (!contains(axes, d)) continue;
    offset += (input.size(d) - 1) * strides[d];
    strides[d] = -strides[d];
  }
  Tensor result = empty_like(input);
  copy_elements(result, input.alias(input.shape(), strides, offset));
  if (tracks(input)) {
    record("flip", {result}, {input}, {},
           [dims](Backward& pass) { pass.set(0, flip(pass.grad(), dims)); });
  }
  return result;
}

}  // namespace emery
