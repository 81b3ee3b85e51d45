#include "ops/pooling.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

using Self = const Tensor&;
using Sizes = const Dims&;

py::object maxima(Self input, const PoolWindows& windows, bool with_indices) {
  const auto both = max_pool(input, windows, with_indices);
  return with_indices ? to_python(both) : to_python(both.first);
}

// None in a list of sizes keeps the input's.
PoolWindows adaptive_windows(const char* op, int axes, Self input, py::handle output_size) {
  Dims sizes;
  if (!load(output_size.ptr(), sizes)) {
    sizes = {};
    EMERY_CHECK_AS(Type, PySequence_Check(output_size.ptr()), op,
                   ": output_size must be an integer or a sequence");
    for (py::handle item : output_size) {
      std::optional<int64_t> size;
      EMERY_CHECK_AS(Type, load(item.ptr(), size), op, ": output_size must hold integers or None");
      const int dim = input.ndim() - axes + sizes.size();
      sizes.push_back(size.value_or(dim >= 0 && dim < input.ndim() ? input.size(dim) : 0));
    }
  }
  return PoolWindows::adaptive(op, axes, input, sizes);
}

template <int Axes>
void def_pooling() {
  static constexpr const char* kMax = Axes == 1 ? "max_pool1d" : "max_pool2d";
  static constexpr const char* kAverage = Axes == 1 ? "avg_pool1d" : "avg_pool2d";
  static constexpr const char* kAdaptiveMax =
      Axes == 1 ? "adaptive_max_pool1d" : "adaptive_max_pool2d";
  static constexpr const char* kAdaptiveAverage =
      Axes == 1 ? "adaptive_avg_pool1d" : "adaptive_avg_pool2d";
  const std::string sliding = "(input, kernel_size, stride=None, padding=0, ";
  def(kMax + sliding +
          "dilation=1, ceil_mode=False, return_indices=False)\n"
          "The maximum of each window. The stride is the window's size unless given.",
      kInternal,
      [](Self input, Sizes kernel, Sizes stride, Sizes padding, Sizes dilation, bool ceil_mode,
         bool with_indices) {
        const PoolOptions options{kernel, stride, padding, dilation, ceil_mode};
        if (with_indices)
          return maxima(input, PoolWindows::sliding(kMax, Axes, input, options), true);
        return to_python(
            pool_sliding(kMax, Axes, input, options, [](Self planes, const PoolWindows& windows) {
              return max_pool(planes, windows, false).first;
            }));
      });
  def(kAverage + sliding +
          "ceil_mode=False, count_include_pad=True, divisor_override=None)\n"
          "The mean of each window. The stride is the window's size unless given.",
      kInternal,
      [](Self input, Sizes kernel, Sizes stride, Sizes padding, bool ceil_mode, bool counts_padding,
         std::optional<int64_t> divisor) {
        const PoolOptions options{kernel, stride, padding, {1}, ceil_mode, counts_padding, divisor};
        return pool_sliding(
            kAverage, Axes, input, options,
            [](Self planes, const PoolWindows& windows) { return average_pool(planes, windows); });
      });
  def(kAdaptiveMax + std::string("(input, output_size, return_indices=False)\n"
                                 "The maxima of windows chosen to give `output_size`."),
      kInternal, [](Self input, py::handle size, bool with_indices) {
        return maxima(input, adaptive_windows(kAdaptiveMax, Axes, input, size), with_indices);
      });
  def(kAdaptiveAverage + std::string("(input, output_size)\n"
                                     "The means of windows chosen to give `output_size`."),
      kInternal, [](Self input, py::handle size) {
        return adaptive_average_pool(input, adaptive_windows(kAdaptiveAverage, Axes, input, size));
      });
}

const Bindings pooling_bindings([](py::module_&) {
  def_pooling<1>();
  def_pooling<2>();
});

}  // namespace
}  // namespace emery
