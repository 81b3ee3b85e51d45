#include "autograd/history.h"
#include "autograd/support.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"
#include "ops/strided/map.h"
#include "ops/strided/selection.h"
#include "ops/views.h"

namespace emery::support {
namespace {

bool is_dense(const Tensor& tensor) {
  return tensor.is_contiguous() || (extent(tensor.shape(), tensor.strides()) == tensor.numel() &&
                                    !may_overlap_itself(tensor.shape(), tensor.strides()));
}

bool can_reuse(const Tensor& tensor) {
  return !grad_enabled() && !requires_grad(tensor) && is_sole_owner(tensor) && is_dense(tensor);
}

Tensor empty_base(const ViewGeometry& view, DType dtype) {
  EMERY_CHECK(!may_overlap_itself(view.base_shape, view.base_strides),
              "backward: a tensor whose elements share memory was changed in place through a view");
  return empty_strided(view.base_shape, view.base_strides, dtype);
}

// For windows that overlap along one axis, as unfold's do: adds the gradient to `result` in
// layers that do not. Declines other views, layers too small to repay a call each, and types that
// would round each sum coarsely.
bool add_up_in_layers(const Tensor& result, const Tensor& grad, const ViewGeometry& view) {
  constexpr int64_t kSmallestLayer = 512;
  if (grad.dtype() != compute_type(grad.dtype())) return false;
  const int last = view.shape.size() - 1;
  const int64_t length = view.shape[last], unit = view.strides[last];
  for (int d = 0; d < last && unit > 0; ++d) {
    const int64_t step = view.strides[d] / unit;
    if (step < 1 || step >= length || grad.numel() / length * step < kSmallestLayer) continue;
    ViewGeometry layer = view;
    layer.shape[last] = step;
    if (may_overlap_itself(layer.shape, layer.strides)) continue;
    fill_(result, 0);
    for (int64_t first = 0; first < length; first += step, layer.offset += step * unit) {
      layer.shape[last] = std::min(step, length - first);
      add_in_place(view_at(result, layer), narrow(grad, last, first, layer.shape[last]));
    }
    return true;
  }
  return false;
}

// For any view whose windows overlap: each gradient is added at its element's place in memory.
Tensor add_up_in_base(const Tensor& grad, const ViewGeometry& view) {
  const int64_t size = extent(view.base_shape, view.base_strides);
  const Tensor places = arange(0, size, 1, {}).alias(view.shape, view.strides, view.offset);
  const Selection selection{"backward", view.shape, Dims::filled(view.shape.size(), -1),
                            {0},        false,      ErrorKind::Index};
  const Tensor memory = put_(zeros({size}, grad.dtype()), selection, {places}, grad, Write::kAdd);
  return view_at(memory, {{size}, {1}, view.base_shape, view.base_strides, 0});
}

}  // namespace

Tensor add(Tensor total, const Tensor& term) {
  if (can_reuse(total)) return op::add.apply({total, term}, total);
  return total + term;
}

void add_in_place(const Tensor& total, const Tensor& term) { op::add.apply({total, term}, total); }

Tensor conform(const Tensor& grad, const Dims& shape, DType dtype) {
  return cast(sum_to(grad, shape), dtype);
}

Tensor make_private(Tensor grad, const Tensor& owner) {
  const bool same_layout =
      owner.is_contiguous() ? grad.is_contiguous() : grad.strides() == owner.strides();
  // A part of a larger gradient would keep the whole of it alive.
  const bool fills_storage =
      grad->storage->bytes == static_cast<size_t>(grad.numel() * grad.item_size());
  if (same_layout && fills_storage && grad.dtype() == owner.dtype() && can_reuse(grad)) {
    grad->base = {};
    grad->is_number = false;
    return grad;
  }
  return copy_(empty_like(owner), grad);
}

Tensor spread_over_base(const Tensor& grad, const ViewGeometry& view) {
  // Elements that the view repeats get the sum of their gradients.
  ViewGeometry distinct = view;
  for (int d = 0; d < view.shape.size(); ++d) {
    if (view.strides[d] == 0) distinct.shape[d] = std::min<int64_t>(view.shape[d], 1);
  }
  const Tensor result = empty_base(view, grad.dtype());
  if (may_overlap_itself(distinct.shape, view.strides))
    return add_up_in_layers(result, grad, view) ? result : add_up_in_base(grad, view);
  if (distinct.shape.product() < result.numel()) fill_(result, 0);
  copy_(view_at(result, distinct), sum_to(grad, distinct.shape));
  return result;
}

std::pair<Tensor, Tensor> split_at_view(const Tensor& grad, const ViewGeometry& view) {
  const bool reusable = can_reuse(grad) && !grad->base && grad.strides() == view.base_strides;
  const Tensor outside = reusable ? grad : copy_(empty_base(view, grad.dtype()), grad);
  const Tensor region = view_at(outside, view);
  const Tensor inside = clone(region);
  fill_(region, 0);
  return {outside, inside};
}

}  // namespace emery::support
