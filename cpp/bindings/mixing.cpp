// Embeddings, resampling and padding.

#include <algorithm>

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/embedding.h"
#include "ops/padding.h"
#include "ops/resample.h"

namespace emery {
namespace {

using Self = const Tensor&;
using Padding = std::optional<int64_t>;

// `names` is in the order of the enumeration.
template <class Mode>
Mode mode_named(const char* op, std::string_view name,
                std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  EMERY_CHECK_AS(Value, found != names.end(), op, ": there is no mode '", name, "'");
  return static_cast<Mode>(found - names.begin());
}

const Bindings mixing_bindings([](py::module_&) {
  def("embedding(input, weight, padding_idx=None, scale_grad_by_freq=False)", kInternal,
      [](Self input, Self weight, Padding padding, bool scales) {
        return embedding(input, weight, {padding, scales});
      });
  def("embedding_bag(input, weight, offsets, include_last_offset, mode, per_sample_weights=None, "
      "padding_idx=None, scale_grad_by_freq=False)",
      kInternal,
      [](Self input, Self weight, Self offsets, bool includes_last, std::string_view name,
         Self factors, Padding padding, bool scales) {
        const auto mode = mode_named<BagMode>("embedding_bag", name, {"sum", "mean", "max"});
        return embedding_bag(input, weight, offsets, includes_last, mode, factors,
                             {padding, scales});
      });
  def("interpolate(input, mode, align_corners, height, height_factor, width, width_factor)",
      kInternal,
      [](Self input, std::string_view name, bool align_corners, int64_t height,
         double height_factor, int64_t width, double width_factor) {
        const auto mode = mode_named<Interpolation>(
            "interpolate", name, {"nearest", "nearest-exact", "linear", "cubic"});
        return interpolate(input, {height, height_factor}, {width, width_factor}, mode,
                           align_corners);
      });
  def("pad_with(input, before, after, value)", kInternal, pad_with);
  def("take_grid(input, rows, columns)", kInternal, take_grid);
});

}  // namespace
}  // namespace emery
