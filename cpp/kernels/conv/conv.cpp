#include "kernels/conv.h"

#include "kernels/conv/direct.h"
#include "kernels/conv/planewise.h"
#include "kernels/conv/pointwise.h"
#include "kernels/conv/winograd.h"

namespace emery::EMERY_ISA {
namespace conv {
namespace {

Pass forward_pass(const ConvShape& shape) {
  // A stride between no outputs, or a dilation between no taps, may have any value at all.
  const auto axis = [](const WindowAxis& a) {
    return Axis{.source = a.input,
                .target = a.output,
                .taps = a.kernel,
                .stride = a.output > 1 ? a.stride : min(a.stride, max(a.input, a.kernel)),
                .spread = 1,
                .padding = a.padding,
                .dilation = a.kernel > 1 ? a.dilation : 1};
  };
  return {.images = shape.batch,
          .groups = shape.groups,
          .sources = shape.in_channels / shape.groups,
          .targets = shape.out_channels / shape.groups,
          .rows = axis(shape.rows),
          .columns = axis(shape.columns),
          .backward = false};
}

// The pass that carries gradients from the target of `forward` to its source.
Pass reversed(const Pass& forward) {
  const auto axis = [](const Axis& a) {
    return Axis{.source = a.target,
                .target = a.source,
                .taps = a.taps,
                .stride = 1,
                .spread = a.stride,
                .padding = (a.taps - 1) * a.dilation - a.padding,
                .dilation = a.dilation};
  };
  return {.images = forward.images,
          .groups = forward.groups,
          .sources = forward.targets,
          .targets = forward.sources,
          .rows = axis(forward.rows),
          .columns = axis(forward.columns),
          .backward = true};
}

// Runs the method with the lowest estimated cost, which depends on the shape alone.
template <class T, class Arrays>
void run_cheapest(const Pass& pass, const Arrays& arrays) {
  Pass direct = pass;
  for (const LaneIndex lane_index : {&Index::group, &Index::image}) {
    Pass lanewise = pass;
    lanewise.lane_index = lane_index;
    if (Direct<T>::cycles(lanewise) < Direct<T>::cycles(direct)) direct = lanewise;
  }
  const double directly = Direct<T>::cycles(direct);
  const double transformed = Winograd<T>::supports(pass) ? Winograd<T>::cycles(pass) : directly;
  if constexpr (requires { Planewise<T>::run(pass, arrays); }) {
    if (Planewise<T>::supports(pass) && Planewise<T>::cycles(pass) < min(directly, transformed))
      return Planewise<T>::run(pass, arrays);
  }
  transformed < directly ? Winograd<T>::run(pass, arrays) : Direct<T>::run(direct, arrays);
}

template <class T>
void run_pass(const Pass& pass, const PassArrays<T>& arrays) {
  if (Pointwise<T>::suits(pass)) return Pointwise<T>::run(pass, arrays);
  run_cheapest<T>(pass, arrays);
}

template <class T>
void forward(const ConvShape& shape, const T* input, const T* weight, const T* bias, T* output) {
  run_pass<T>(forward_pass(shape), {input, weight, bias, output});
}

template <class T>
void input_gradient(const ConvShape& shape, const T* grad_output, const T* weight, const T* bias,
                    T* grad_input) {
  run_pass<T>(reversed(forward_pass(shape)), {grad_output, weight, bias, grad_input});
}

template <class T>
void weight_gradient(const ConvShape& shape, const T* grad_output, const T* input, T* grad_weight,
                     T* grad_bias) {
  run_cheapest<T>(forward_pass(shape),
                  GradientArrays<T>{input, grad_output, grad_weight, grad_bias});
}

template <class T>
constexpr ConvKernels<T> kTable{forward<T>, input_gradient<T>, weight_gradient<T>};

}  // namespace
}  // namespace conv

EMERY_EXPORT_REAL(ConvKernels, conv::kTable)

}  // namespace emery::EMERY_ISA
