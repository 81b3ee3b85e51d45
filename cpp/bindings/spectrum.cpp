#include "kernels/spectrum.h"

#include <algorithm>
#include <span>

#include "bindings/module.h"
#include "bindings/points.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

// Every whole frame of `sound` (clips, time) counts. kernels/spectrum.h describes the rest.
template <class T>
PointArray<T> band_powers_of(const PointArray<T>& sound, int64_t hop, const PointArray<T>& window,
                             const PointArray<T>& roots, const PointArray<T>& weights,
                             const PointArray<int64_t>& spans) {
  const int64_t length = window.size(), bins = length / 2 + 1, bands = spans.size() / 2;
  const auto is_bound = [&](int64_t bin) { return 0 <= bin && bin <= bins; };
  EMERY_CHECK_AS(Value,
                 sound.ndim() == 2 && hop > 0 && 1 < length && length <= sound.shape(1) &&
                     roots.size() == 2 * length && weights.size() == bands * bins &&
                     std::ranges::all_of(std::span(spans.data(), spans.size()), is_bound),
                 "log_mel_spectrogram: the sound and the filters do not suit frames of ", length);
  const int64_t clips = sound.shape(0), time = sound.shape(1), frames = (time - length) / hop + 1;
  PointArray<T> powers({clips, bands, frames});
  kernels<SpectrumKernels<T>>().band_powers(
      {sound.data(), clips, time, frames, hop, length},
      {window.data(), roots.data(), weights.data(), spans.data(), bands}, powers.mutable_data());
  return powers;
}

const Bindings spectrum_bindings([](py::module_& module) {
  const auto define = [&](auto function) {
    module.def("band_powers", function, "sound"_a.noconvert(), "hop"_a, "window"_a, "roots"_a,
               "weights"_a, "spans"_a);
  };
  define(band_powers_of<float>), define(band_powers_of<double>);
});

}  // namespace
}  // namespace emery
