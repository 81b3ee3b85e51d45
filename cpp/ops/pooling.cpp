#include "ops/pooling.h"

#include <algorithm>

#include "autograd/history.h"
#include "core/integer.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/join.h"
#include "ops/reduction.h"
#include "ops/views.h"

namespace emery {

PoolWindows::PoolWindows(const char* op, int axes, const Tensor& input)
    : op(op), axes(axes), input_shape(input.shape()), output_shape(input.shape()) {
  common_real_type(op, {input});
  const int leading = input.ndim() - axes;
  EMERY_CHECK(leading == 1 || leading == 2, op, ": needs an input of shape ",
              axes == 1 ? "(N, C, L) or (C, L)" : "(N, C, H, W) or (C, H, W)", ", but got ",
              input_shape);
  EMERY_CHECK(input_shape.slice(leading, input.ndim()).product() > 0, op,
              ": cannot pool over an empty dimension of ", input_shape);
  if (axes == 1) spans_[0] = {{0, 1, 1}};
}

Dims PoolWindows::per_axis(const char* name, const Dims& values, int64_t least) const {
  constexpr int64_t kMost = INT32_MAX;  // So that products of two cannot overflow.
  const auto fits = [least](int64_t value) { return value >= least && value <= kMost; };
  EMERY_CHECK((values.size() == 1 || values.size() == axes) && std::ranges::all_of(values, fits),
              op, ": ", name, " must be one integer or one for each axis, from ", least, " to ",
              kMost, ", but is ", values);
  return values.size() == axes ? values : Dims::filled(axes, values[0]);
}

std::array<PoolWindows::Slide, 2> PoolWindows::slides(const PoolOptions& options) {
  const Dims kernels = per_axis("kernel_size", options.kernel, 1);
  const Dims strides = options.stride.empty() ? kernels : per_axis("stride", options.stride, 1);
  const Dims paddings = per_axis("padding", options.padding, 0);
  const Dims dilations = per_axis("dilation", options.dilation, 1);
  EMERY_CHECK(options.divisor != 0, op, ": divisor_override cannot be zero");
  std::array<Slide, 2> result;
  for (int axis = 0; axis < axes; ++axis) {
    const int dim = input_shape.size() - axes + axis;
    const int64_t size = input_shape[dim], kernel = kernels[axis], stride = strides[axis];
    const int64_t padding = paddings[axis], gap = dilations[axis];
    EMERY_CHECK(padding <= kernel / 2, op, ": the padding ", paddings,
                " can be at most half of the kernel size ", kernels);
    const int64_t last_inside = size + padding - (gap * (kernel - 1) + 1);
    const int64_t room = last_inside + padding + (options.ceil_mode ? stride - 1 : 0);
    EMERY_CHECK(room >= 0, op, ": the input ", input_shape, " is too small for the kernel size ",
                kernels, " with padding ", paddings, " and dilation ", dilations);
    // No window starts in the trailing padding.
    output_shape[dim] = std::min(room / stride + 1, divide_up(size + padding, stride));
    const PoolRun regular{divide_up(padding, stride), (last_inside + stride) / stride, stride};
    // A window that starts in the padding may step over the whole input.
    for (int64_t i = 0; i < std::min(regular.begin, output_shape[dim]); ++i) {
      const int64_t outside = padding - i * stride;
      EMERY_CHECK(round_up(outside, gap) - outside < size, op, ": with dilation ", dilations,
                  ", a window holds none of the input ", input_shape);
    }
    result[axis] = {kernel, stride, padding, gap, output_shape[dim], regular};
  }
  return result;
}

void PoolWindows::place(const std::array<Slide, 2>& slides, const PoolOptions& options) {
  for (int axis = 0; axis < axes; ++axis) {
    const auto [kernel, stride, padding, gap, count, regular] = slides[axis];
    const int slot = 2 - axes + axis;
    const int64_t size = input_shape[input_shape.size() - axes + axis];
    dilation_[slot] = gap;
    regular_[slot] = regular;
    PoolVector<PoolSpan>& spans = spans_[slot];
    spans.resize(count);
    const double weight = 1.0 / (!options.divisor ? kernel : axis == 0 ? *options.divisor : 1);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t start = i * stride - padding;
      const bool overhangs = start + gap * (kernel - 1) >= size;
      if (start >= 0 && !overhangs) {
        spans[i] = {start, kernel, weight};
        continue;
      }
      const int64_t before = start < 0 ? divide_up(-start, gap) : 0;
      const int64_t inside = (overhangs ? divide_up(size - start, gap) : kernel) - before;
      const int64_t divisor =
          options.counts_padding ? std::min(kernel, size + padding - start) : inside;
      spans[i] = {start + before * gap, inside, options.divisor ? weight : 1.0 / divisor};
    }
  }
}

PoolWindows PoolWindows::sliding(const char* op, int axes, const Tensor& input,
                                 const PoolOptions& options) {
  PoolWindows windows(op, axes, input);
  windows.place(windows.slides(options), options);
  return windows;
}

PoolWindows PoolWindows::adaptive(const char* op, int axes, const Tensor& input,
                                  const Dims& output_size) {
  PoolWindows windows(op, axes, input);
  const Dims counts = windows.per_axis("output_size", output_size, 0);
  for (int axis = 0; axis < axes; ++axis) {
    const int dim = input.ndim() - axes + axis;
    const int64_t size = input.size(dim), count = windows.output_shape[dim] = counts[axis];
    PoolVector<PoolSpan>& spans = windows.spans_[2 - axes + axis];
    spans.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = i * size / count, length = divide_up((i + 1) * size, count) - first;
      spans.push_back({first, length, 1.0 / length});
    }
  }
  return windows;
}

PoolShape PoolWindows::kernel_shape() const {
  const auto axis = [this](int slot, int64_t size) {
    int64_t widest = 1;
    for (const PoolSpan& span : spans_[slot]) widest = std::max(widest, span.count);
    return PoolAxis{size,   std::ssize(spans_[slot]), dilation_[slot],
                    widest, spans_[slot].data(),      regular_[slot]};
  };
  const int ndim = input_shape.size();
  return {input_shape.slice(0, ndim - axes).product(),
          axis(0, axes == 2 ? input_shape[ndim - 2] : 1), axis(1, input_shape.back())};
}

namespace {

// Calls body(kernels, shape, T{}) unless the output is empty.
template <class Body>
void launch(const PoolWindows& windows, DType dtype, const Body& body) {
  if (windows.output_shape.product() == 0) return;
  with_real(dtype,
            [&]<class T>(T) { body(kernels<PoolKernels<T>>(), windows.kernel_shape(), T{}); });
}

Tensor blank_gradient(const PoolWindows& windows, const Tensor& grad) {
  return (grad.numel() > 0 ? empty : zeros)(windows.input_shape, grad.dtype());
}

Tensor indices_of(const PoolWindows& windows, DType dtype, const Tensor& choices) {
  Tensor indices = empty(windows.output_shape, DType::Int64);
  launch(windows, dtype, [&](auto& run, const PoolShape& shape, auto) {
    run.max_indices(shape, choices.data(), indices.data<int64_t>());
  });
  return indices;
}

Tensor max_gradient(const PoolWindows& windows, const Tensor& grad, const Tensor& choices) {
  Tensor result = blank_gradient(windows, grad);
  launch(windows, grad.dtype(), [&]<class T>(auto& run, const PoolShape& shape, T) {
    run.max_gradient(shape, packed(grad).data<T>(), choices.data(), result.data<T>());
  });
  if (tracks(grad)) {
    record(windows.op, {result}, {grad}, {choices}, [windows](Backward& pass) {
      const Tensor indices = indices_of(windows, pass.grad().dtype(), pass.saved(0));
      const Tensor chosen =
          gather(flatten(pass.grad(), -windows.axes), -1, flatten(indices, -windows.axes));
      pass.set(0, reshape(chosen, windows.output_shape));
    });
  }
  return result;
}

Tensor average_gradient(const PoolWindows& windows, const Tensor& grad) {
  Tensor result = blank_gradient(windows, grad);
  launch(windows, grad.dtype(), [&]<class T>(auto& run, const PoolShape& shape, T) {
    run.average_gradient(shape, packed(grad).data<T>(), result.data<T>());
  });
  if (tracks(grad)) {
    record(windows.op, {result}, {grad}, {},
           [windows](Backward& pass) { pass.set(0, average_pool(pass.grad(), windows)); });
  }
  return result;
}

// How many strips to cut each plane into, so that they fill the kernels' lanes.
int64_t count_strips(const Tensor& input, int axes) {
  // Smaller planes would not repay the calls that cut and join them.
  constexpr int64_t kLargePlane = 4096;
  // Two-dimensional strips are divided into bands for the threads and the cache. A row is not.
  constexpr int64_t kGroupsOfRow = 4;
  const int64_t planes = input.shape().slice(0, input.ndim() - axes).product();
  if (planes == 0 || input.numel() < planes * kLargePlane) return 1;
  const int64_t lanes =
      with_real(input.dtype(), []<class T>(T) { return kernels<PoolKernels<T>>().lanes; });
  if (axes == 1) return 2 * planes <= lanes ? kGroupsOfRow * lanes / planes : 1;
  return 2 * planes < lanes ? lanes / planes : 1;
}

}  // namespace

// The strips overlap along the first pooled axis, and each is pooled as a plane. Outputs whose
// windows cross a cut are wrong in one strip and right in its neighbour.
Tensor pool_sliding(const char* op, int axes, const Tensor& input, const PoolOptions& options,
                    Pooler pool) {
  PoolWindows whole(op, axes, input);
  const auto slides = whole.slides(options);
  const int dim = input.ndim() - axes;
  const int64_t strips = count_strips(input, axes), size = input.size(dim);
  // Each strip owns `share` of the windows that touch no padding.
  const auto [head, end, stride] = slides[0].regular;
  const int64_t share = (end - head) / strips, step = share * stride;
  const int64_t length = size - (strips - 1) * step;
  if (strips == 1 || share < 1 || 2 * length > 3 * step) {
    whole.place(slides, options);
    return pool(input, whole);
  }
  const Tensor planes = flatten(movedim(unfold(input, dim, length, step), {-1}, {dim + 1}), 0, dim);
  Tensor pooled =
      unflatten(pool(planes, PoolWindows::sliding(op, axes, planes, options)), 0, {-1, strips});
  const int64_t tail = pooled.size(2) - head - share;
  if (head + tail > 0) {
    const int64_t sizes[] = {head, share, tail};
    const TensorVector parts = split(pooled, sizes, 2);
    pooled = cat({select(parts[0], 1, 0), flatten(parts[1], 1, 2), select(parts[2], 1, -1)}, 1);
  }
  return with_shape(pooled, whole.output_shape);
}

std::pair<Tensor, Tensor> max_pool(const Tensor& input, const PoolWindows& windows,
                                   bool with_indices) {
  Tensor output = empty(windows.output_shape, input.dtype()), choices;
  launch(windows, input.dtype(), [&]<class T>(auto& run, const PoolShape& shape, T) {
    if (with_indices || tracks(input)) choices = empty({run.choice_bytes(shape)}, DType::UInt8);
    run.max(shape, packed(input).data<T>(), output.data<T>(), choices.data_or_null<char>());
  });
  if (tracks(input)) {
    record(windows.op, {output}, {input}, {choices}, [windows](Backward& pass) {
      pass.set(0, max_gradient(windows, pass.grad(), pass.saved(0)));
    });
  }
  return {output, with_indices ? indices_of(windows, input.dtype(), choices) : Tensor()};
}

Tensor average_pool(const Tensor& input, const PoolWindows& windows) {
  Tensor output = empty(windows.output_shape, input.dtype());
  launch(windows, input.dtype(), [&]<class T>(auto& run, const PoolShape& shape, T) {
    run.average(shape, packed(input).data<T>(), output.data<T>());
  });
  if (tracks(input)) {
    record(windows.op, {output}, {input}, {},
           [windows](Backward& pass) { pass.set(0, average_gradient(windows, pass.grad())); });
  }
  return output;
}

Tensor adaptive_average_pool(const Tensor& input, const PoolWindows& windows) {
  if (windows.output_shape == input.shape()) return clone(input);
  const bool is_global =
      windows.output_shape.slice(input.ndim() - windows.axes, input.ndim()).product() == 1;
  if (!is_global) return average_pool(input, windows);
  return mean(input, windows.axes == 1 ? Dims{-1} : Dims{-2, -1}, true);
}

}  // namespace emery
