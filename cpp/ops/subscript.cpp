// x[...]: integers, slices and None make a view, from which arrays then select.

#include <algorithm>

#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/masks.h"
#include "ops/views.h"

namespace emery {
namespace {

bool is_mask(const Tensor& array) {
  return array.dtype() == DType::Bool || array.dtype() == DType::UInt8;
}

int axes_consumed(const Subscript& subscript) {
  if (subscript.kind == Subscript::kArray)
    return is_mask(subscript.array) ? subscript.array.ndim() : 1;
  return subscript.kind == Subscript::kInteger || subscript.kind == Subscript::kSlice;
}

void apply_slice(const Subscript& slice, int axis, Layout& layout) {
  EMERY_CHECK_AS(Value, slice.step > 0,
                 "index: a slice's step must be greater than zero; use flip() to reverse");
  const int64_t size = layout.shape[axis];
  const auto clip = [&](int64_t end) {
    return std::clamp<int64_t>(end < 0 ? end + size : end, 0, size);
  };
  const int64_t start = clip(slice.start), length = clip(slice.stop) - start;
  layout.offset += start * layout.strides[axis];
  layout.shape[axis] = length <= 0 ? 0 : (length - 1) / slice.step + 1;
  if (layout.shape[axis] > 1) layout.strides[axis] *= slice.step;
}

// The subscripts sorted into a view and the arrays that index it.
class Subscripts {
 public:
  Subscripts(const Tensor& input, std::span<const Subscript> subscripts) : subscripts_(subscripts) {
    int consumed = 0, ellipses = 0;
    bool has_arrays = false, restricts = false;
    for (const Subscript& subscript : subscripts) {
      consumed += axes_consumed(subscript);
      ellipses += subscript.kind == Subscript::kEllipsis;
      const bool is_array = subscript.kind == Subscript::kArray;
      has_arrays |= is_array;
      restricts |= !is_array || axes_consumed(subscript) == 0;
    }
    EMERY_CHECK_AS(Index, consumed <= input.ndim(), "index: too many indices (", consumed,
                   ") for a tensor of shape ", input.shape());
    EMERY_CHECK_AS(Index, ellipses <= 1, "index: an index can only have a single ellipsis ('...')");
    skipped_by_ellipsis_ = input.ndim() - consumed;
    if (has_arrays && !restricts) {
      Layout layout{input.shape(), input.strides()};
      restrict(layout);
      view = input;
    } else {
      view = part_of("index", input, [&](Layout& layout) { restrict(layout); });
    }
  }

  // Where the arrays stand together their broadcast shape takes their place; otherwise it comes
  // first.
  std::pair<Selection, TensorVector> selection() const {
    Selection selection{"index", {}, {}, {}, true, ErrorKind::Index};
    TensorVector indices;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const TensorVector coordinates = coordinates_of(arrays[i], static_cast<int>(array_axes[i]));
      for (size_t k = 0; k < coordinates.size(); ++k)
        selection.indexed.push_back(array_axes[i] + k);
      indices.insert(indices.end(), coordinates.begin(), coordinates.end());
    }
    const Dims& indexed = selection.indexed;
    const bool together = indexed.back() - indexed[0] == indexed.size() - 1;
    for (int d = 0; d < view.ndim(); ++d) {
      if (std::find(indexed.begin(), indexed.end(), d) != indexed.end()) continue;
      selection.shape.push_back(view.size(d));
      selection.walked.push_back(d);
    }
    const int place = together ? static_cast<int>(indexed[0]) : 0,
              trailing = selection.shape.size() - place;
    const Dims common = broadcast_indices(indices);
    for (int d = 0; d < common.size(); ++d) {
      selection.shape.insert(place + d, common[d]);
      selection.walked.insert(place + d, -1);
    }
    for (Tensor& index : indices) {
      Dims shape = index.shape(), strides = index.strides();
      for (int d = 0; d < trailing; ++d) shape.push_back(1), strides.push_back(1);
      if (trailing > 0) index = index.alias(shape, strides);
    }
    return {selection, indices};
  }

  Tensor view;
  TensorVector arrays;
  Dims array_axes;

 private:
  void restrict(Layout& layout) {
    arrays.clear();
    array_axes = {};
    int axis = 0, original_axis = 0;
    for (const Subscript& subscript : subscripts_) {
      const int consumed =
          subscript.kind == Subscript::kEllipsis ? skipped_by_ellipsis_ : axes_consumed(subscript);
      if (subscript.kind == Subscript::kArray) {
        arrays.push_back(subscript.array);
        array_axes.push_back(axis);
      }
      if (subscript.kind == Subscript::kInteger) {
        const int64_t index = subscript.start, size = layout.shape[axis];
        EMERY_CHECK_AS(Index, index >= -size && index < size, "index ", index,
                       " is out of bounds for dimension ", original_axis, " with size ", size);
        layout.offset += (index < 0 ? index + size : index) * layout.strides[axis];
        layout.shape.erase(axis);
        layout.strides.erase(axis);
      } else if (consumed == 0 && subscript.kind != Subscript::kEllipsis) {
        // None, and also True or False, which is a mask over a new axis.
        layout.strides.insert(
            axis, axis < layout.shape.size() ? layout.shape[axis] * layout.strides[axis] : 1);
        layout.shape.insert(axis++, 1);
      } else {
        if (subscript.kind == Subscript::kSlice) apply_slice(subscript, axis, layout);
        axis += consumed;
      }
      original_axis += consumed;
    }
  }

  TensorVector coordinates_of(const Tensor& array, int axis) const {
    if (!is_mask(array)) {
      EMERY_CHECK_AS(Index, !is_floating(array.dtype()),
                     "index: tensors used as indices must hold integers or bools, but got ",
                     array.dtype());
      return {array};
    }
    const Tensor mask = array.ndim() == 0 ? unsqueeze(array, 0) : array;
    EMERY_CHECK_AS(Index, mask.shape() == view.shape().slice(axis, axis + mask.ndim()),
                   "index: the mask ", mask.shape(), " does not match the tensor ", view.shape(),
                   " at dimension ", axis);
    return unbind(nonzero(mask), 1);
  }

  static Dims broadcast_indices(const TensorVector& indices) {
    Dims shape = indices[0].shape();
    try {
      for (const Tensor& index : indices) shape = broadcast_shapes("index", shape, index.shape());
    } catch (const Error& mismatch) {
      throw Error(ErrorKind::Index, mismatch.what());
    }
    return shape;
  }

  std::span<const Subscript> subscripts_;
  int skipped_by_ellipsis_;
};

Tensor fitted_to(const Dims& shape, Tensor value) {
  const Dims given = value.shape();
  while (value.ndim() > shape.size() && value.size(0) == 1) value = squeeze(value, {0});
  EMERY_CHECK(broadcasts_to(value.shape(), shape), "index: a value of shape ", given,
              " cannot be broadcast to the selected shape ", shape);
  return value;
}

}  // namespace

Tensor get_item(const Tensor& input, std::span<const Subscript> subscripts) {
  const Subscripts parsed(input, subscripts);
  if (parsed.arrays.empty()) return parsed.view;
  const Tensor& first = parsed.arrays[0];
  if (parsed.arrays.size() == 1 && is_mask(first) && first.ndim() > 0 &&
      first.shape() == parsed.view.shape()) {
    return masked_select(parsed.view, cast(first, DType::Bool));
  }
  const auto [selection, indices] = parsed.selection();
  return take(parsed.view, selection, indices);
}

Tensor set_item(const Tensor& target, std::span<const Subscript> subscripts, const Operand& value,
                Write write) {
  const Subscripts parsed(target, subscripts);
  const Tensor& view = parsed.view;
  if (parsed.arrays.empty()) {
    copy_(view, fitted_to(view.shape(), value));
    return target;
  }
  const Tensor& first = parsed.arrays[0];
  if (write == Write::kAssign && value.ndim() == 0 && parsed.arrays.size() == 1 &&
      first.dtype() == DType::Bool && first.shape() == view.shape()) {
    choose::masked_fill(view, first, value).run(view);
    return target;
  }
  const auto [selection, indices] = parsed.selection();
  check_fits("index", value, view.dtype());
  put_(view, selection, indices, cast(fitted_to(selection.shape, value), view.dtype()), write);
  return target;
}

}  // namespace emery
