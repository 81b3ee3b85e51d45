#include "ops/views.h"

#include <algorithm>
#include <optional>

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/join.h"
#include "ops/strided/traversal.h"

namespace emery {
namespace {

Tensor make_view(const Tensor& input, const Dims& shape, const Dims& strides, int64_t offset = 0) {
  // An empty view's offset may lie outside the storage.
  Tensor result = input.alias(shape, strides, shape.product() == 0 ? 0 : offset);
  mark_view(result, input);
  return result;
}

Tensor reshaped_view(const char* op, const Tensor& input, const Dims& shape, const Dims& strides) {
  Tensor result = make_view(input, shape, strides);
  if (tracks(input)) {
    record(op, {result}, {input}, {},
           [](Backward& pass) { pass.set(0, reshape(pass.grad(), pass.input_shape(0))); });
  }
  return result;
}

Dims infer_shape(const char* op, const Tensor& input, const Dims& requested) {
  Dims shape = requested;
  int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  check_shape(op, std::count(shape.begin(), shape.end(), -1) ? requested : shape);
  const int64_t known = shape.product();
  if (unknown != shape.end() && known != 0) *unknown = input.numel() / known;
  EMERY_CHECK(shape.product() == input.numel() && (unknown == shape.end() || known != 0), op,
              ": the shape ", requested, " is invalid for an input of shape ", input.shape(),
              " with ", input.numel(), " elements");
  return shape;
}

// New axes may split or merge old ones only within a run that is evenly spaced in memory.
std::optional<Dims> strides_for_view(const Tensor& input, const Dims& shape) {
  if (input.is_contiguous()) return contiguous_strides(shape);
  Dims strides = shape;
  int old_axis = input.ndim() - 1;
  int64_t stride = 1, left_in_run = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (left_in_run % shape[axis] != 0) {
      while (input.size(old_axis) == 1) --old_axis;
      if (left_in_run == 1) stride = input.stride(old_axis);
      if (input.stride(old_axis) != stride * left_in_run) return {};
      left_in_run *= input.size(old_axis--);
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left_in_run /= shape[axis];
  }
  return strides;
}

int axis_of(const char* op, const Tensor& input, int64_t dim) {
  EMERY_CHECK_AS(Index, input.ndim() > 0, op, ": the tensor has no dimensions");
  return wrap_dim(op, dim, input.ndim());
}

// Consecutive parts along an axis share one node, so their gradients are joined in one pass.
void record_parts(const char* op, const TensorVector& parts, const Tensor& input, int axis) {
  if (!tracks(input) || parts.empty()) return;
  record(op, parts, {input}, {}, [axis](Backward& pass) {
    TensorVector grads;
    for (const Node::Output& part : pass.node().outputs) {
      const Tensor& grad = pass.grad(static_cast<int>(grads.size()));
      grads.push_back(grad ? grad : expand(zeros({}, part.dtype), part.shape));
    }
    const bool keeps_axis = grads[0].ndim() == pass.input_shape(0).size();
    pass.set(0, keeps_axis ? cat(grads, axis) : stack(grads, axis));
  });
}

}  // namespace

Tensor view(const Tensor& input, const Dims& requested) {
  const Dims shape = infer_shape("view", input, requested);
  const std::optional<Dims> strides = strides_for_view(input, shape);
  EMERY_CHECK(strides, "view: a tensor of shape ", input.shape(), " and strides ", input.strides(),
              " cannot be seen as ", shape, " without a copy; use reshape()");
  return reshaped_view("view", input, shape, *strides);
}

Tensor reshape(const Tensor& input, const Dims& requested) {
  const Dims shape = infer_shape("reshape", input, requested);
  if (const std::optional<Dims> strides = strides_for_view(input, shape)) {
    return reshaped_view("reshape", input, shape, *strides);
  }
  Tensor result = reshaped_view("reshape", contiguous(input), shape, contiguous_strides(shape));
  result->base = {};  // Nobody else holds the copy, so the result can stand alone.
  result->cut_from_base = false;
  return result;
}

Tensor with_shape(const Tensor& result, const Dims& shape) {
  if (result.shape() == shape) return result;
  Tensor reshaped = reshape(result, shape);
  reshaped->base = {};
  return reshaped;
}

Tensor flatten(const Tensor& input, int64_t start_dim, int64_t end_dim) {
  const int first = wrap_dim("flatten", start_dim, input.ndim()),
            last = wrap_dim("flatten", end_dim, input.ndim());
  EMERY_CHECK(first <= last, "flatten: start_dim ", start_dim, " comes after end_dim ", end_dim);
  if (input.ndim() == 0) return view(input, {1});
  if (first == last) return input;
  Dims shape = input.shape();
  for (int d = first; d < last; ++d) {
    shape[first] *= shape[first + 1];
    shape.erase(first + 1);
  }
  return reshape(input, shape);
}

Tensor unflatten(const Tensor& input, int64_t dim, const Dims& sizes) {
  const int axis = axis_of("unflatten", input, dim);
  const Dims parts = infer_shape("unflatten", input.alias({input.size(axis)}, {0}), sizes);
  Dims shape = input.shape();
  shape.erase(axis);
  for (int i = 0; i < parts.size(); ++i) shape.insert(axis + i, parts[i]);
  return view(input, shape);
}

Tensor squeeze(const Tensor& input, const Dims& dims) {
  AxisSet axes = dims.empty() ? kAllAxes : 0;
  for (int64_t dim : dims) axes |= 1u << wrap_dim("squeeze", dim, input.ndim());
  Dims shape, strides;
  for (int d = 0; d < input.ndim(); ++d) {
    if (input.size(d) == 1 && contains(axes, d)) continue;
    shape.push_back(input.size(d));
    strides.push_back(input.stride(d));
  }
  return reshaped_view("squeeze", input, shape, strides);
}

Tensor unsqueeze(const Tensor& input, int64_t dim) {
  const int axis = wrap_dim("unsqueeze", dim, input.ndim() + 1);
  Dims shape = input.shape(), strides = input.strides();
  strides.insert(axis, axis < input.ndim() ? shape[axis] * strides[axis] : 1);
  shape.insert(axis, 1);
  return reshaped_view("unsqueeze", input, shape, strides);
}

Tensor permute(const Tensor& input, const Dims& dims) {
  EMERY_CHECK(dims.size() == input.ndim(), "permute: the order ", dims,
              " does not fit a tensor of shape ", input.shape());
  Dims shape = dims, strides = dims, inverse = Dims::filled(dims.size(), -1);
  for (int d = 0; d < dims.size(); ++d) {
    const int from = wrap_dim("permute", dims[d], input.ndim());
    EMERY_CHECK(inverse[from] < 0, "permute: the order ", dims, " names a dimension twice");
    inverse[from] = d;
    shape[d] = input.size(from);
    strides[d] = input.stride(from);
  }
  Tensor result = make_view(input, shape, strides);
  if (tracks(input)) {
    record("permute", {result}, {input}, {},
           [inverse](Backward& pass) { pass.set(0, permute(pass.grad(), inverse)); });
  }
  return result;
}

Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1) {
  const int a = wrap_dim("transpose", dim0, input.ndim()),
            b = wrap_dim("transpose", dim1, input.ndim());
  Dims order = input.shape();
  for (int d = 0; d < order.size(); ++d) order[d] = d == a ? b : d == b ? a : d;
  return permute(input, order);
}

Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination) {
  EMERY_CHECK(source.size() == destination.size(), "movedim: ", source, " and ", destination,
              " must name equally many dimensions");
  Dims order = Dims::filled(input.ndim(), -1);
  AxisSet moved = 0;
  for (int i = 0; i < source.size() && input.ndim() > 0; ++i) {
    const int from = wrap_dim("movedim", source[i], input.ndim()),
              to = wrap_dim("movedim", destination[i], input.ndim());
    EMERY_CHECK(!contains(moved, from) && order[to] < 0, "movedim: ", source, " or ", destination,
                " names a dimension twice");
    order[to] = from;
    moved |= 1u << from;
  }
  for (int d = 0; d < input.ndim(); ++d) {
    if (!contains(moved, d)) *std::find(order.begin(), order.end(), -1) = d;
  }
  return permute(input, order);
}

Tensor expand(const Tensor& input, const Dims& requested) {
  const int added = requested.size() - input.ndim();
  Dims shape = requested, strides = Dims::filled(requested.size(), 0);
  for (int d = 0; added >= 0 && d < input.ndim(); ++d) {
    if (shape[added + d] == -1) shape[added + d] = input.size(d);
    if (shape[added + d] == input.size(d)) strides[added + d] = input.stride(d);
  }
  EMERY_CHECK(broadcasts_to(input.shape(), shape), "expand: a tensor of shape ", input.shape(),
              " cannot be expanded to ", requested, "; only sizes of 1 can grow");
  check_shape("expand", shape);
  Tensor result = make_view(input, shape, strides);
  if (tracks(input))
    record("expand", {result}, {input}, {}, [](Backward& pass) { pass.set(0, pass.grad()); });
  return result;
}

Tensor part_of(const char* op, const Tensor& input, FunctionRef<void(Layout&)> restrict) {
  Layout layout{input.shape(), input.strides()};
  restrict(layout);
  Tensor result = make_view(input, layout.shape, layout.strides, layout.offset);
  if (tracks(input)) {
    // The gradient is built contiguous, whatever the input's own layout.
    const Dims dense = contiguous_strides(input.shape());
    restrict(layout = {input.shape(), dense});
    const support::ViewGeometry place{input.shape(), dense, layout.shape, layout.strides,
                                      layout.offset};
    record(op, {result}, {input}, {},
           [place](Backward& pass) { pass.set(0, support::spread_over_base(pass.grad(), place)); });
  }
  return result;
}

Tensor view_at(const Tensor& base, const support::ViewGeometry& place) {
  Tensor result = make_view(base, place.shape, place.strides, place.offset);
  --result->history_stamp;  // It derives its history from the base when that is first needed.
  return result;
}

Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  const int axis = axis_of("narrow", input, dim);
  const int64_t size = input.size(axis);
  EMERY_CHECK_AS(Index, start >= -size && start <= size, "narrow: start ", start,
                 " is out of range for size ", size);
  const int64_t first = start < 0 ? start + size : start;
  EMERY_CHECK(length >= 0 && length <= size - first, "narrow: ", length, " elements from ", start,
              " do not fit in size ", size);
  return part_of("narrow", input, [&](Layout& layout) {
    layout.offset += first * layout.strides[axis];
    layout.shape[axis] = length;
  });
}

Tensor select(const Tensor& input, int64_t dim, int64_t index) {
  const int axis = axis_of("select", input, dim);
  const int64_t size = input.size(axis);
  EMERY_CHECK_AS(Index, index >= -size && index < size, "select: index ", index,
                 " is out of bounds for dimension ", axis, " with size ", size);
  return part_of("select", input, [&](Layout& layout) {
    layout.offset += (index < 0 ? index + size : index) * layout.strides[axis];
    layout.shape.erase(axis);
    layout.strides.erase(axis);
  });
}

Tensor diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  const int row = axis_of("diagonal", input, dim1), column = axis_of("diagonal", input, dim2);
  EMERY_CHECK(row != column, "diagonal: dim1 and dim2 are both dimension ", row);
  const int64_t shift = std::clamp(offset, -input.size(row), input.size(column));
  const int64_t down = std::max<int64_t>(-shift, 0), right = std::max<int64_t>(shift, 0);
  return part_of("diagonal", input, [&](Layout& layout) {
    const int64_t stride = layout.strides[row] + layout.strides[column];
    layout.offset += down * layout.strides[row] + right * layout.strides[column];
    for (int axis : {std::max(row, column), std::min(row, column)}) {
      layout.shape.erase(axis);
      layout.strides.erase(axis);
    }
    layout.shape.push_back(std::min(input.size(row) - down, input.size(column) - right));
    layout.strides.push_back(stride);
  });
}

Tensor unfold(const Tensor& input, int64_t dim, int64_t size, int64_t step) {
  const int axis = wrap_dim("unfold", dim, input.ndim());
  const int64_t length = input.ndim() ? input.size(axis) : 1;
  EMERY_CHECK(size >= 0 && size <= length && step > 0, "unfold: cannot take windows of ", size,
              " in steps of ", step, " from ", length);
  return part_of("unfold", input, [&](Layout& layout) {
    layout.shape.push_back(size);
    layout.strides.push_back(input.ndim() ? layout.strides[axis] : 1);
    if (input.ndim() == 0) return;
    layout.shape[axis] = (length - size) / step + 1;
    layout.strides[axis] *= std::min(step, length);
  });
}

TensorVector split(const Tensor& input, std::span<const int64_t> sizes, int64_t dim) {
  EMERY_CHECK(input.ndim() > 0, "split: the tensor has no dimensions");
  const int axis = wrap_dim("split", dim, input.ndim());
  TensorVector parts;
  parts.reserve(sizes.size());
  Dims shape = input.shape();
  int64_t start = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > input.size(axis) - start) break;
    shape[axis] = size;
    parts.push_back(make_view(input, shape, input.strides(), start * input.stride(axis)));
    start += size;
  }
  EMERY_CHECK(parts.size() == sizes.size() && start == input.size(axis),
              "split: the sizes must be non-negative and add up to ", input.size(axis),
              ", the size of dimension ", axis, " of ", input.shape());
  record_parts("split", parts, input, axis);
  return parts;
}

TensorVector unbind(const Tensor& input, int64_t dim) {
  const int axis = axis_of("unbind", input, dim);
  Dims shape = input.shape(), strides = input.strides();
  shape.erase(axis);
  strides.erase(axis);
  TensorVector parts;
  parts.reserve(input.size(axis));
  for (int64_t i = 0; i < input.size(axis); ++i) {
    parts.push_back(make_view(input, shape, strides, i * input.stride(axis)));
  }
  record_parts("unbind", parts, input, axis);
  return parts;
}

}  // namespace emery
