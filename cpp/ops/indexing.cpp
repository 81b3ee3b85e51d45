#include "ops/indexing.h"

#include <algorithm>

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/views.h"

namespace emery {
namespace {

Dims first_axes(int count) {
  Dims axes;
  for (int d = 0; d < count; ++d) axes.push_back(d);
  return axes;
}

Tensor with_an_axis(const Tensor& tensor) {
  return tensor.ndim() == 0 ? unsqueeze(tensor, 0) : tensor;
}

// Whole slices along one axis, and the index shaped to broadcast against them.
std::pair<Selection, Tensor> slices_at(const char* op, const Tensor& source, int64_t dim,
                                       const Tensor& index) {
  const int axis = wrap_dim(op, dim, source.ndim());
  check_index_type(op, index);
  EMERY_CHECK_AS(Index, index.ndim() <= 1, op, ": the index must be a vector, but has shape ",
                 index.shape());
  Selection selection{op,     source.shape(), first_axes(source.ndim()),
                      {axis}, false,          ErrorKind::Index};
  selection.shape[axis] = index.numel();
  selection.walked[axis] = -1;
  Dims shape = Dims::filled(source.ndim() - axis, 1), strides = shape;
  shape[0] = index.numel();
  strides[0] = index.ndim() ? index.stride(0) : 1;
  return {selection, index.alias(shape, strides)};
}

// One element for each entry of the index.
Selection elements_at(const char* op, const Tensor& source, int64_t dim, const Tensor& index) {
  const int axis = wrap_dim(op, dim, source.ndim());
  check_index_type(op, index);
  bool fits = index.ndim() == source.ndim();
  for (int d = 0; fits && d < index.ndim(); ++d)
    fits = d == axis || index.size(d) <= source.size(d);
  EMERY_CHECK(fits, op, ": the index ", index.shape(),
              " must have as many dimensions as the tensor ", source.shape(),
              " and be no larger outside dimension ", axis);
  Selection selection{op,     index.shape(), first_axes(index.ndim()),
                      {axis}, false,         ErrorKind::Runtime};
  selection.walked[axis] = -1;
  return selection;
}

Tensor values_for(const char* op, const Tensor& target, const Tensor& source) {
  check_fits(op, source, target.dtype());
  EMERY_CHECK(source->is_number || source.dtype() == target.dtype(), op, ": the tensor is ",
              target.dtype(), ", but the source is ", source.dtype());
  return cast(source, target.dtype());
}

}  // namespace

void check_index_type(const char* op, const Tensor& index) {
  EMERY_CHECK(index.dtype() == DType::Int64 || index.dtype() == DType::Int32, op,
              ": the index must be int64 or int32, but is ", index.dtype(),
              "; convert it with .long()");
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  if (input.ndim() == 0) return reshape(index_select(with_an_axis(input), dim, index), {});
  const auto [selection, positions] = slices_at("index_select", input, dim, index);
  return take(input, selection, {positions});
}

Tensor index_write_(const Tensor& target, int64_t dim, const Tensor& index, const Operand& source,
                    Write write) {
  const char* op = write == Write::kAdd ? "index_add" : "index_copy";
  const Tensor destination = with_an_axis(target);
  const auto [selection, positions] = slices_at(op, destination, dim, index);
  EMERY_CHECK(source.ndim() == 0 || source.shape() == selection.shape, op,
              ": the source must have shape ", selection.shape, ", but has shape ", source.shape());
  put_(destination, selection, {positions}, values_for(op, target, source), write);
  return target;
}

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) {
  const Tensor source = with_an_axis(input), positions = with_an_axis(index);
  const Tensor result = take(source, elements_at("gather", source, dim, positions), {positions});
  return index.ndim() == 0 ? squeeze(result, {0}) : result;
}

Tensor scatter_(const Tensor& target, int64_t dim, const Tensor& index, const Operand& source,
                Write write) {
  const char* op = write == Write::kAdd ? "scatter_add" : "scatter";
  const Tensor destination = with_an_axis(target), positions = with_an_axis(index);
  const Selection selection = elements_at(op, destination, dim, positions);
  Tensor values = values_for(op, target, source);
  if (!source->is_number) {
    values = with_an_axis(values);
    bool covers = values.ndim() == positions.ndim();
    for (int d = 0; covers && d < values.ndim(); ++d) covers = values.size(d) >= positions.size(d);
    EMERY_CHECK(covers, op, ": the source ", source.shape(),
                " must be at least as large as the index ", index.shape(), " in every dimension");
    if (values.shape() != positions.shape()) {
      values = part_of(op, values, [&](Layout& layout) { layout.shape = positions.shape(); });
    }
  }
  put_(destination, selection, {positions}, values, write);
  return target;
}

}  // namespace emery
